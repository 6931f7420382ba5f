# SPDX-License-Identifier: GPL-2.0-or-later
#
# An image with vcx, made from a bundle in the build context:
#
#     scripts/vcx prepare --bundle vcx.tar.gz
#     podman build -t vcx .
#
# Any x86-64 image with a shell can be the base, such as your project's own.
ARG BASE=busybox
FROM $BASE
ARG BUNDLE=vcx.tar.gz
ADD $BUNDLE /opt/
ENV PATH=/opt/vcx/bin:$PATH
WORKDIR /work
CMD ["vcx", "demo"]
