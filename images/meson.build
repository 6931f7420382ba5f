# SPDX-License-Identifier: GPL-2.0-or-later

module = custom_target('module', output: 'vcx_ib.ko', depfile: 'vcx_ib.ko.d',
                       command: [step, 'module', '@OUTPUT@'],
                       depends: guest_root)
alias_target('build-module', module)

cc = [step, 'in-guest', 'gcc']
cflags = ['-std=gnu11', '-D_GNU_SOURCE', '-O2', '-g', '-pthread',
          '-Wall', '-Wextra', '-Werror']
libraries = ['-Wl,--as-needed', '-libverbs', '-lmlx5', '-lrdmacm', '-lm']

# Programs share sources, which are compiled once.
objects = {}
programs = []
foreach name, sources : guest_programs
  inputs = []
  foreach source : sources
    key = '@0@'.format(source).underscorify()
    if key not in objects
      objects += {key: custom_target(
        input: source, output: key + '.o', depfile: key + '.d',
        command: [cc, cflags, '-MMD', '-MF', '@DEPFILE@',
                  '-c', '@INPUT@', '-o', '@OUTPUT@'],
        depends: guest_root)}
    endif
    inputs += objects[key]
  endforeach
  programs += custom_target(input: inputs, output: name,
                            command: [cc, cflags, '@INPUT@', libraries,
                                      '-o', '@OUTPUT@'])
endforeach
alias_target('build-programs', guest_root, programs)

initramfs = custom_target(input: [module, programs], output: 'initramfs.cpio',
                          depfile: 'initramfs.cpio.d',
                          command: [step, 'initramfs', '@OUTPUT@', '@INPUT@'],
                          depends: guest_root, build_by_default: true)
alias_target('build-guest', initramfs)

foreach name : ['debug', 'newest-debug']
  kernel = custom_target(output: name + '-kernel',
                         command: [step, 'debug-kernel', '@OUTPUT@', name],
                         build_always_stale: true, console: true,
                         build_by_default: false)
  alias_target('build-@0@-guest'.format(name), custom_target(
    input: programs, output: name + '-initramfs.cpio',
    depfile: name + '-initramfs.cpio.d',
    command: [step, 'debug-initramfs', '@OUTPUT@', name, '@INPUT@'],
    depends: [guest_root, kernel]))
endforeach

foreach name : ['oldest', 'newest']
  root = custom_target(output: name + '-root',
                       command: [step, 'root', '@OUTPUT@', name],
                       build_always_stale: true, console: true,
                       build_by_default: false)
  alias_target('build-@0@-guest'.format(name), custom_target(
    input: programs, output: name + '-initramfs.cpio',
    depfile: name + '-initramfs.cpio.d',
    command: [step, 'other-initramfs', '@OUTPUT@', name, '@INPUT@'],
    depends: root))
endforeach
