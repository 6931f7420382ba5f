// SPDX-License-Identifier: GPL-2.0-or-later
/* Commands and methods of uverbs, framed by hand. */
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "raw.h"

#define MAX_ATTRIBUTES 5

uint32_t answer[128];

int raw_command(int fd, uint32_t opcode, const void *request, size_t size)
{
    struct ib_uverbs_cmd_hdr header = {
        .command = opcode,
        .in_words = (sizeof(header) + size) / sizeof(uint32_t),
        .out_words = ARRAY_SIZE(answer),
    };
    uint8_t command[sizeof(header) + size];

    memcpy(mempcpy(command, &header, sizeof(header)), request, size);
    return write(fd, command, sizeof(command)) < 0 ? errno : 0;
}

static int uar_method(struct ibv_context *owner, uint16_t method,
                      struct ib_uverbs_attr *attributes, size_t count)
{
    struct {
        struct ib_uverbs_ioctl_hdr header;
        struct ib_uverbs_attr attributes[MAX_ATTRIBUTES];
    } call = {
        .header.length = sizeof(call.header) + count * sizeof(*attributes),
        .header.object_id = MLX5_IB_OBJECT_UAR,
        .header.method_id = method,
        .header.num_attrs = count,
        .header.driver_id = RDMA_DRIVER_MLX5,
    };
    int error;

    memcpy(call.attributes, attributes, count * sizeof(*attributes));
    error = ioctl(owner->cmd_fd, RDMA_VERBS_IOCTL, &call) ? errno : 0;
    memcpy(attributes, call.attributes, count * sizeof(*attributes));
    return error;
}

#define RESULT(id, variable) \
    { .attr_id = id, .len = sizeof(variable), .data = (uintptr_t)&(variable) }

int raw_uar_alloc(struct ibv_context *owner, uint64_t type, Uar *uar)
{
    uint32_t length;
    struct ib_uverbs_attr attributes[] = {
        { .attr_id = MLX5_IB_ATTR_UAR_OBJ_ALLOC_HANDLE },
        { .attr_id = MLX5_IB_ATTR_UAR_OBJ_ALLOC_TYPE, .len = sizeof(type),
          .data = type },
        RESULT(MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET, uar->offset),
        RESULT(MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH, length),
        RESULT(MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID, uar->index),
    };
    int error = uar_method(owner, MLX5_IB_METHOD_UAR_OBJ_ALLOC, attributes,
                           ARRAY_SIZE(attributes));

    uar->handle = attributes[0].data;
    return error;
}

int raw_uar_free(Uar uar)
{
    struct ib_uverbs_attr handle = {
        .attr_id = MLX5_IB_ATTR_UAR_OBJ_DESTROY_HANDLE, .data = uar.handle,
    };

    return uar_method(context, MLX5_IB_METHOD_UAR_OBJ_DESTROY, &handle, 1);
}

Uar uar_new(struct ibv_context *owner)
{
    Uar uar = {};

    CHECK_EQ(raw_uar_alloc(owner, MLX5_IB_UAPI_UAR_ALLOC_TYPE_NC, &uar), 0);
    return uar;
}

CqRequest cq_request(Uar uar)
{
    uintptr_t memory = (uintptr_t)memset(buffer_new(2 * PAGE), 0, 2 * PAGE);

    return (CqRequest) {
        .core.response = (uintptr_t)answer,
        .core.cqe = 1,
        .core.comp_channel = -1,
        .driver.buf_addr = memory,
        .driver.db_addr = memory + PAGE,
        .driver.cqe_size = 64,
        .driver.flags = MLX5_IB_CREATE_CQ_FLAGS_UAR_PAGE_INDEX,
        .driver.uar_page_index = uar.index,
    };
}

long pinned_pages(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    long kib = -1;

    CHECK(status);
    while (kib < 0 && fgets(line, sizeof(line), status)) {
        sscanf(line, "VmPin: %ld", &kib);
    }
    CHECK(!fclose(status) && kib >= 0);
    return kib * KIB / PAGE;
}
