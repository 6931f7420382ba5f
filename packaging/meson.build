# SPDX-License-Identifier: GPL-2.0-or-later

version = meson.project_version()
deb = 'vcx-ib-dkms_@0@_amd64.deb'.format(version)
alias_target('build-dkms', custom_target(
  input: loopback_write, output: deb, depfile: deb + '.d',
  command: [step, 'dkms', '@OUTPUT@', version, '@INPUT@']))
