/*
 * The netdev "fabric": joining the fabric, and waking its other members
 *
 * A member holds a lock on the byte of the file that has its port's number,
 * and its bell is a socket with an abstract name.  The kernel frees both when
 * QEMU ends, so nothing needs a server or a clean-up.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/madvise.h"
#include "qemu/memfd.h"
#include "qemu/sockets.h"
#include "hw/rdma/fabric/member.h"
#include "hw/rdma/trace.h"

static socklen_t name_bell(const FabricMember *self, unsigned port,
                           struct sockaddr_un *address)
{
    char *name = address->sun_path + 1;

    *address = (struct sockaddr_un) { .sun_family = AF_UNIX };
    return name - (char *)address +
           snprintf(name, sizeof(address->sun_path) - 1,
                    "qemu-fabric/%jx/%jx/%u", (uintmax_t)self->identity.st_dev,
                    (uintmax_t)self->identity.st_ino, port);
}

static bool size_file(FabricMember *self, const char *path, Error **errp)
{
    if (fstat(self->file, &self->identity) ||
        (!self->identity.st_size &&
         ftruncate(self->file, sizeof(FabricLayout)))) {
        error_setg_errno(errp, errno, "cannot make a fabric of '%s'", path);
        return false;
    }
    if (self->identity.st_size &&
        self->identity.st_size != sizeof(FabricLayout)) {
        error_setg(errp, "'%s' is neither empty nor a fabric", path);
        return false;
    }
    /* To shrink it would crash every member.  Only a memfd can forbid it. */
    fcntl(self->file, F_ADD_SEALS, F_SEAL_SHRINK);
    return true;
}

static bool map_file(FabricMember *self, const char *path, Error **errp)
{
    FabricLayout *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
                                MAP_SHARED, self->file, 0);
    uint32_t magic;

    if (shared == MAP_FAILED) {
        error_setg_errno(errp, errno, "cannot map '%s'", path);
        return false;
    }
    self->shared = shared;
    qemu_madvise(shared, sizeof(*shared), QEMU_MADV_DONTDUMP);
    magic = qatomic_cmpxchg(&shared->magic, 0, FABRIC_MAGIC);
    if (magic && magic != FABRIC_MAGIC) {
        error_setg(errp, "'%s' is not a fabric of this version", path);
        return false;
    }
    return true;
}

static bool claim_port(FabricMember *self, const char *path, Error **errp)
{
    self->bell = qemu_socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    if (self->bell < 0) {
        error_setg_errno(errp, errno, "cannot make a socket");
        return false;
    }
    for (self->port = 0; self->port < FABRIC_PORTS; self->port++) {
        struct sockaddr_un address;
        socklen_t size = name_bell(self, self->port, &address);

        if (!qemu_lock_fd(self->file, self->port, 1, true) &&
            !bind(self->bell, (struct sockaddr *)&address, size)) {
            return true;
        }
        qemu_unlock_fd(self->file, self->port, 1);
    }
    error_setg(errp, "all %d ports of the fabric '%s' are taken", FABRIC_PORTS,
               path);
    return false;
}

static void release(FabricMember *self)
{
    if (self->bell >= 0) {
        close(self->bell);
    }
    if (self->shared) {
        munmap(self->shared, sizeof(*self->shared));
    }
    qemu_close(self->file);
}

bool fabric_member_open(FabricMember *self, const char *path, Error **errp)
{
    *self = (FabricMember) {
        .file = qemu_create(path, O_RDWR, S_IRUSR | S_IWUSR, errp),
        .bell = -1,
    };
    if (self->file < 0) {
        return false;
    }
    if (!size_file(self, path, errp) || !map_file(self, path, errp) ||
        !claim_port(self, path, errp)) {
        release(self);
        return false;
    }
    return true;
}

void fabric_member_appear(FabricMember *self)
{
    uint32_t *tenancy = &self->shared->tenancies[self->port];

    qatomic_set_mb(tenancy, (qatomic_read(tenancy) + 1) | 1);
}

void fabric_member_close(FabricMember *self)
{
    qatomic_inc(&self->shared->tenancies[self->port]);
    release(self);
}

uint32_t fabric_tenancy(const FabricMember *self, unsigned port)
{
    uint32_t tenancy = qatomic_load_acquire(&self->shared->tenancies[port]);

    return tenancy % 2 && tenancy != self->abandoned[port] ? tenancy : 0;
}

uint32_t fabric_others(const FabricMember *self)
{
    uint32_t ports = 0;

    for (unsigned port = 0; port < FABRIC_PORTS; port++) {
        if (port != self->port && fabric_tenancy(self, port)) {
            ports |= BIT(port);
        }
    }
    return ports;
}

bool fabric_is_alive(FabricMember *self, unsigned port)
{
    uint32_t tenancy = fabric_tenancy(self, port);

    if (tenancy && !qemu_lock_fd_test(self->file, port, 1, true)) {
        self->abandoned[port] = tenancy;
        return false;
    }
    return tenancy;
}

void fabric_ring_bell(FabricMember *self, unsigned port)
{
    struct sockaddr_un address;
    socklen_t size = name_bell(self, port, &address);

    /* This fails if the member has gone, or has wake-ups pending already. */
    sendto(self->bell, "", 0, 0, (struct sockaddr *)&address, size);
}

void fabric_notify(FabricMember *self, unsigned port)
{
    FabricPort *theirs = &self->shared->ports[port];
    bool was_asleep;

    /* Pairs with fabric_try_to_sleep(): one sees the other's store. */
    qatomic_or(&theirs->news, BIT(self->port));
    smp_mb__after_rmw();
    was_asleep = qatomic_read(&theirs->is_asleep) &&
                 qatomic_xchg(&theirs->is_asleep, false);
    trace_fabric_notify(port, was_asleep);
    if (was_asleep) {
        fabric_ring_bell(self, port);
    }
}

uint32_t fabric_take_news(FabricMember *self)
{
    FabricPort *own = &self->shared->ports[self->port];

    qatomic_set(&own->is_asleep, false);
    qatomic_set(&own->passes, qatomic_read(&own->passes) + 1);
    return qatomic_xchg(&own->news, 0);
}

bool fabric_try_to_sleep(FabricMember *self)
{
    FabricPort *own = &self->shared->ports[self->port];

    qatomic_set_mb(&own->is_asleep, true);
    return !qatomic_read(&own->news);
}

void fabric_silence_bell(FabricMember *self)
{
    recv(self->bell, NULL, 0, 0);
}
