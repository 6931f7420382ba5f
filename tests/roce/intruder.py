# SPDX-License-Identifier: GPL-2.0-or-later
"""In a guest: send the DEVX commands that an adapter must refuse.

Prints the name and the outcome of each.  The layouts are those of
rdma-core's suite.
"""

import gc
import importlib
import os
import sys
import tempfile
from pathlib import Path

from pyverbs.pyverbs_error import PyverbsError
from pyverbs.providers.mlx5 import mlx5dv

from run_rdma_core import unpack

PAGE = 4096
LOCAL_WRITE = 1
OPEN_FOR_DEVX = 1
MODE_PA, MODE_MTT, MODE_KLM = range(3)
SERVICE_UMR = 0xc
NO_RECEIVE_QUEUE = 3
UNCACHED_UAR = 1


class Process:
    """A user context with a PD, a UAR, a UMEM and a CQ."""

    def __init__(self, prm):
        self.prm = prm
        self.kept = []
        self.context = mlx5dv.Mlx5Context(
            mlx5dv.Mlx5DVContextAttr(OPEN_FOR_DEVX), os.environ["VCX_DEV"])
        self.umem = mlx5dv.Mlx5UMEM(self.context, PAGE, alignment=PAGE,
                                    access=LOCAL_WRITE)
        self.uar = mlx5dv.Mlx5UAR(self.context, UNCACHED_UAR)
        # No queue runs, so its record may lie on its ring.
        self.record = dict(dbr_umem_valid=1, dbr_umem_id=self.umem.umem_id,
                           uar_page=self.uar.page_id)
        self.pd = self.create(prm.AllocPdIn(), prm.AllocPdOut).pd
        self.cq = self.create(prm.CreateCqIn(
            sw_cqc=prm.SwCqc(c_eqn=self.context.devx_query_eqn(0),
                             **self.record),
            cq_umem_valid=1, cq_umem_id=self.umem.umem_id),
            prm.CreateCqOut).cqn

    def create(self, command, answer):
        self.kept.append(
            mlx5dv.Mlx5DevxObj(self.context, command, len(answer())))
        return answer(self.kept[-1].out_view)

    def key(self, mode, pd=None, **settings):
        context = self.prm.SwMkc(access_mode_1_0=mode, lr=1, qpn=0xffffff,
                                 pd=pd or self.pd, len=PAGE)
        self.create(self.prm.CreateMkeyIn(sw_mkc=context, **settings),
                    self.prm.CreateMkeyOut)

    def qp(self, umem=None, pages=b"", **changes):
        context = self.prm.SwQpc(**dict(
            self.record, pd=self.pd, cqn_snd=self.cq, cqn_rcv=self.cq,
            rq_type=NO_RECEIVE_QUEUE) | changes)
        command = self.prm.CreateQpIn(
            sw_qpc=context, wq_umem_valid=not pages,
            wq_umem_id=0 if pages else umem or self.umem.umem_id)
        self.create(bytes(command) + pages, self.prm.CreateQpOut)


def attempts(own, other):
    return {
        "own key": lambda: own.key(MODE_MTT, mkey_umem_id=own.umem.umem_id),
        "own QP": own.qp,
        "PA key": lambda: own.key(MODE_PA),
        "key on a page list": lambda: own.key(
            MODE_MTT, translations_octword_actual_size=1,
            klm_pas_mtt=[0, PAGE, 0, 0]),
        "QP on a page list": lambda: own.qp(pages=PAGE.to_bytes(8, "big")),
        "QP for UMRs": lambda: own.qp(st=SERVICE_UMR),
        "QP that registers": lambda: own.qp(fre=1),
        "QP with the reserved lkey": lambda: own.qp(rlkey=1),
        "key in the kernel's PD": lambda: own.key(MODE_KLM, pd=1),
        "key in another's PD": lambda: own.key(MODE_KLM, pd=other.pd),
        "key on another's UMEM": lambda: own.key(
            MODE_MTT, mkey_umem_id=other.umem.umem_id),
        "QP on another's UMEM": lambda: own.qp(umem=other.umem.umem_id),
        "QP on another's CQ": lambda: own.qp(cqn_snd=other.cq),
    }


def main():
    gc.disable()
    with tempfile.TemporaryDirectory() as folder:
        unpack(Path(folder) / "tests")
        sys.path.insert(0, f"{folder}/tests")
        prm = importlib.import_module("mlx5_prm_structs")
    for name, attempt in attempts(Process(prm), Process(prm)).items():
        try:
            attempt()
            print(f"{name}: done", flush=True)
        except PyverbsError:
            print(f"{name}: refused", flush=True)
    # The kernel has to clean up.
    os._exit(0)


if __name__ == "__main__":
    main()
