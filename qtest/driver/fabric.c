/*
 * A libqos driver for vcx: other members of the adapter's fabric
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/sockets.h"
#include "fabric.h"

char *fabric_path(const Fabric *fabric)
{
    return g_strdup_printf("/proc/%d/fd/%d", getpid(), fabric->file);
}

char *fabric_create(Fabric *fabric, const char *properties)
{
    fabric->file = memfd_create("fabric", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    g_assert_no_errno(ftruncate(fabric->file, sizeof(FabricLayout)));
    fabric->shared = mmap(NULL, sizeof(FabricLayout), PROT_READ | PROT_WRITE,
                          MAP_SHARED, fabric->file, 0);
    g_assert_true(fabric->shared != MAP_FAILED);
    return fabric_properties(fabric, properties);
}

char *fabric_properties(const Fabric *fabric, const char *properties)
{
    g_autofree char *path = fabric_path(fabric);

    return g_strdup_printf("%s,netdev=net -netdev fabric,id=net,path=%s",
                           properties, path);
}

void fabric_destroy(Fabric *fabric)
{
    munmap(fabric->shared, sizeof(FabricLayout));
    close(fabric->file);
}

void fabric_start(Fabric *fabric)
{
    g_autofree char *properties = fabric_create(fabric, "link=eth");

    adapter_start(&fabric->adapter, properties, false);
    adapter_bring_up(&fabric->adapter);
}

void fabric_stop(Fabric *fabric)
{
    adapter_stop(&fabric->adapter);
    fabric_destroy(fabric);
}

Member member_join(Fabric *fabric, unsigned port)
{
    g_autofree char *path = fabric_path(fabric);
    FabricLayout *shared = fabric->shared;
    Member m = {
        fabric, port, open(path, O_RDWR | O_CLOEXEC),
        &shared->rings[0][port], &shared->rings[port][0],
    };

    g_assert_cmpint(qemu_lock_fd(m.file, port, 1, true), ==, 0);
    qatomic_set(&m.from_adapter->tail, qatomic_read(&m.from_adapter->head));
    member_look(&m);
    qatomic_set_mb(&shared->tenancies[port], (shared->tenancies[port] + 1) | 1);
    return m;
}

void member_vanish(Member *m)
{
    close(m->file);
}

void member_notify(Member *m)
{
    struct sockaddr_un bell = { AF_UNIX };
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    struct stat file;
    int len;

    g_assert_no_errno(fstat(m->fabric->file, &file));
    len = sprintf(bell.sun_path + 1, "qemu-fabric/%jx/%jx/0",
                  (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    qatomic_or(&m->fabric->shared->ports[0].news, BIT(m->port));
    if (qatomic_xchg(&m->fabric->shared->ports[0].is_asleep, false)) {
        g_assert_no_errno(sendto(fd, "", 0, 0, (struct sockaddr *)&bell,
                                 offsetof(struct sockaddr_un, sun_path) + 1 +
                                 len));
    }
    close(fd);
}

static uint8_t *byte_at(FabricRing *ring, uint32_t position)
{
    return ring->bytes + position % FABRIC_RING_BYTES;
}

static uint32_t record_size(const Frame *frame)
{
    return ROUND_UP(sizeof(uint32_t) + frame->size, FABRIC_CACHE_LINE);
}

bool member_put(Member *m, const Frame *frame)
{
    FabricRing *ring = m->to_adapter;
    uint32_t end = ring->head + record_size(frame);

    if (end - qatomic_load_acquire(&ring->tail) > FABRIC_RING_BYTES) {
        return false;
    }
    stl_he_p(byte_at(ring, ring->head), frame->size);
    for (size_t i = 0; i < frame->size; i++) {
        *byte_at(ring, ring->head + sizeof(uint32_t) + i) = frame->bytes[i];
    }
    qatomic_store_release(&ring->head, end);
    return true;
}

void member_deliver(Member *m, const Frame *frame)
{
    g_assert_true(member_put(m, frame));
    member_notify(m);
    WAIT_UNTIL(qatomic_read(&m->to_adapter->tail) == m->to_adapter->head);
}

bool member_has_frame(const Member *m)
{
    return qatomic_load_acquire(&m->from_adapter->head) !=
           m->from_adapter->tail;
}

Frame member_receive(Member *m)
{
    FabricRing *ring = m->from_adapter;
    Frame frame;

    WAIT_UNTIL(member_has_frame(m));
    frame.size = ldl_he_p(byte_at(ring, ring->tail));
    g_assert_cmpuint(frame.size, <=, sizeof(frame.bytes));
    for (size_t i = 0; i < frame.size; i++) {
        frame.bytes[i] = *byte_at(ring, ring->tail + sizeof(uint32_t) + i);
    }
    qatomic_set_mb(&ring->tail, ring->tail + record_size(&frame));
    if (!member_has_frame(m) && qatomic_xchg(&ring->wants_room, false)) {
        member_notify(m);
    }
    return frame;
}

void member_look(Member *m)
{
    FabricPort *own = &m->fabric->shared->ports[m->port];

    qatomic_inc(&own->passes);
    qatomic_set(&own->news, 0);
    qatomic_set_mb(&own->is_asleep, true);
}
