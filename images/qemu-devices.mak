# SPDX-License-Identifier: GPL-2.0-or-later
# The devices that our QEMU has.

CONFIG_VCX=y

CONFIG_Q35=y
# libqos knows only this machine.
CONFIG_I440FX=y
CONFIG_VTD=y
CONFIG_PCIE_PORT=y
CONFIG_HPET=y

CONFIG_VIRTIO_PCI=y
CONFIG_VIRTIO_9P=y
CONFIG_VIRTIO_BLK=y
CONFIG_VIRTIO_NET=y
CONFIG_VIRTIO_SERIAL=y

# Brings the packet helpers that NICs share.
CONFIG_E1000E_PCI_EXPRESS=y
