/*
 * vcx: the capabilities of the interfaces that only mlx5 has
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/command.h"
#include "hw/rdma/mem/device-memory.h"

#define GENERAL(field, value) IFC_SET(cmd_hca_cap, page, field, value)

/* The most CQEs that may be compressed into one.  We never compress any. */
#define MAX_COMPRESSED_CQES 64

static void fill_devx(uint8_t *page, const VcxFunction *fn)
{
    GENERAL(log_max_uctx, VCX_LOG_MAX_USER);
    GENERAL(log_max_umem, VCX_LOG_MAX_UMEM);
    GENERAL(uctx_cap, MLX5_UCTX_CAP_RAW_TX);
    GENERAL(general_obj_types,
            (uint64_t)VCX_HAS(fn, RESERVED_QPNS) << VCX_OBJECT_RESERVED_QPN |
            (uint64_t)VCX_HAS(fn, AH_MAPPING) << VCX_OBJECT_AH_MAPPING);
    ifc_set(page, CAP_RTS2RTS_UDP_PORT, 1);
    if (VCX_HAS(fn, MEMCPY)) {
        ifc_set(page, CAP_MEMCPY, 1);
        ifc_set(page, CAP_LOG_MAX_MEMCPY, VCX_LOG_MAX_MEMCPY);
    }
}

static void fill_dc(uint8_t *page, const VcxFunction *fn)
{
    GENERAL(dct, 1);
    GENERAL(log_max_ra_req_dc, VCX_LOG_MAX_READS);
    GENERAL(log_max_ra_res_dc, VCX_LOG_MAX_READS);
    GENERAL(max_wqe_sz_sq_dc, VCX_MAX_SEND_WQE);
    if (VCX_HAS(fn, DC_STREAMS)) {
        GENERAL(log_max_dci_stream_channels, VCX_LOG_MAX_STREAMS);
        GENERAL(log_max_dci_errored_streams, VCX_LOG_MAX_FAILED_STREAMS);
    }
}

static void fill_signatures(uint8_t *page)
{
    GENERAL(sho, 1);
    GENERAL(sigerr_cqe, 1);
    GENERAL(drain_sigerr, 1);
    ifc_set(page, CAP_SIG_ERROR_DOMAIN, 1);
    ifc_set(page, CAP_SIG_CRC32C, 1);
}

void vcx_fill_extensions(uint8_t *page, const VcxFunction *fn)
{
    if (VCX_HAS(fn, DEVX)) {
        fill_devx(page, fn);
    }
    if (VCX_HAS(fn, DC)) {
        fill_dc(page, fn);
    }
    if (VCX_HAS(fn, SIGNATURES)) {
        fill_signatures(page);
    }
    GENERAL(device_memory, VCX_HAS(fn, DEVICE_MEMORY));
    GENERAL(qos, VCX_HAS(fn, PACING) || vcx_is_manager(fn));
    GENERAL(ece_support, VCX_HAS(fn, ECE));
    GENERAL(dump_fill_mkey, 1);
    GENERAL(cqe_compression, 1);
    GENERAL(cqe_compression_max_num, MAX_COMPRESSED_CQES);
    GENERAL(cqe_compression_128, VCX_HAS(fn, PADDED_CQES));
    GENERAL(cqe_128_always, VCX_HAS(fn, PADDED_CQES));
}

void vcx_fill_device_memory(uint8_t *page, const VcxFunction *fn)
{
    if (!VCX_HAS(fn, DEVICE_MEMORY)) {
        return;
    }
    IFC_SET(device_mem_cap, page, memic, 1);
    IFC_SET(device_mem_cap, page, memic_bar_start_addr,
            VCX_DEVICE_MEMORY_START);
    IFC_SET(device_mem_cap, page, memic_bar_size, VCX_DEVICE_MEMORY);
    IFC_SET(device_mem_cap, page, max_memic_size, VCX_DEVICE_MEMORY);
    IFC_SET(device_mem_cap, page, log_min_memic_alloc_size,
            ctz32(VCX_DEVICE_MEMORY_UNIT));
    IFC_SET(device_mem_cap, page, log_max_memic_addr_alignment,
            ctz32(VCX_PAGE_SIZE / VCX_DEVICE_MEMORY_UNIT));
    if (VCX_HAS(fn, DEVICE_MEMORY_OPS)) {
        IFC_SET(device_mem_cap, page, memic_operations,
                MAKE_64BIT_MASK(0, VCX_MEMORY_OP__MAX));
        ifc_set(page, CAP_MEMIC_INCREMENT_SIZES, sizeof(uint8_t));
        ifc_set(page, CAP_MEMIC_TEST_SET_SIZES, sizeof(uint8_t));
    }
}

void vcx_fill_qos(uint8_t *page, const VcxFunction *fn)
{
    /*
     * The page offers no meters.  But rdma-core's test of them takes an empty
     * list of their registers for an error, before it finds that out.
     */
    ifc_set(page, CAP_METER_REGISTERS, BIT(0));
    if (VCX_HAS(fn, PACING)) {
        IFC_SET(qos_cap, page, packet_pacing, 1);
        IFC_SET(qos_cap, page, packet_pacing_uid, VCX_HAS(fn, DEVX));
        IFC_SET(qos_cap, page, packet_pacing_rate_table_size, VCX_RATES);
        IFC_SET(qos_cap, page, packet_pacing_min_rate, VCX_MIN_RATE);
        IFC_SET(qos_cap, page, packet_pacing_max_rate, VCX_MAX_RATE);
    }
}
