# SPDX-License-Identifier: GPL-2.0-or-later

# vcx builds its guests when they are first needed, so it takes its source along.
home = 'lib/vcx'
bindir = get_option('bindir')
datadir = get_option('datadir')
top = meson.project_source_root()

bytecode = ['vcxlib/__pycache__']
foreach package : ['agent', 'bench', 'build', 'cli', 'common', 'realhost', 'vm']
  bytecode += 'vcxlib' / package / '__pycache__'
endforeach
install_subdir(top / 'scripts', install_dir: home, exclude_directories: bytecode)
foreach folder : ['docs', 'examples', 'guest-driver', 'hw-rdma', 'images',
                  'include', 'packaging', 'qtest', 'survey']
  install_subdir(top / folder, install_dir: home)
endforeach
install_subdir(top / 'tests/programs', install_dir: home / 'tests')
install_data(top / 'COPYING', top / 'README.md', top / 'meson.build',
             top / 'meson_options.txt', install_dir: home)

qemu_name = 'qemu-system-x86_64-vcx'
packaged_qemu = custom_target(output: qemu_name,
                              command: [step, 'packaged-qemu', '@OUTPUT@',
                                        qemu_options],
                              depends: guest_root, console: true,
                              build_always_stale: true, build_by_default: true,
                              install: true, install_dir: bindir)
alias_target('build-packaged-qemu', packaged_qemu)

# Relative, so that the installed tree can be moved.
install_symlink('vcx', install_dir: bindir,
                pointing_to: '..' / home / 'scripts/vcx')
install_symlink('installed-qemu', install_dir: home,
                pointing_to: '../..' / bindir / qemu_name)
foreach name : ['README.md', 'docs']
  install_symlink(name, install_dir: datadir / 'doc/vcx',
                  pointing_to: '../../..' / home / name)
endforeach
install_man('vcx.1')
install_data('vcx.bash', rename: 'vcx',
             install_dir: datadir / 'bash-completion/completions')

version = meson.project_version()
alias_target('build-deb', custom_target(
  input: packaged_qemu, output: 'vcx_@0@_amd64.deb'.format(version),
  command: [step, 'deb', '@OUTPUT@', version, get_option('prefix'), '@INPUT@'],
  build_always_stale: true, build_by_default: false))

deb = 'vcx-ib-dkms_@0@_all.deb'.format(version)
alias_target('build-dkms', custom_target(
  output: deb, depfile: deb + '.d',
  command: [step, 'dkms', '@OUTPUT@', version]))
