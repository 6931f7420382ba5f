# SPDX-License-Identifier: GPL-2.0-or-later

# No language is declared because nothing here uses meson's compilers: QEMU
# has a build of its own, and guest code is built by the guest's toolchain.
project('vcx', version: '0.1.0', meson_version: '>=1.0',
        license: ['GPL-2.0-or-later', 'GPL-2.0-only'])

step = find_program('scripts/build-step')

# Changes whenever the guest system does, and so rebuilds what it built.
guest_root = custom_target('guest-root', output: 'guest-root',
                           command: [step, 'root', '@OUTPUT@', 'stock'],
                           build_always_stale: true, console: true)

qemu_options = [get_option('qemu_source'), get_option('qemu_configure')]
qemu_targets = {'qemu': 'qemu-system-x86_64', 'qtests': 'vcx-qtests',
                'fuzzer': 'qemu-fuzz-x86_64'}
foreach name, target : qemu_targets
  always = custom_target(name + '-always', output: name + '.always',
                         command: [step, 'qemu', target, qemu_options],
                         depends: guest_root, console: true,
                         build_always_stale: true, build_by_default: false)
  alias_target('build-' + name, always)
endforeach

# Program name: its sources.
guest_programs = {}
subdir('examples')
subdir('survey')
subdir('tests/programs')
subdir('images')
subdir('packaging')
