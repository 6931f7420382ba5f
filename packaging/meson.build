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
# By name, since debhelper fills debian/ while this is being installed.
foreach name : ['changelog', 'control', 'copyright', 'rules',
                'vcx-ib-dkms.alternatives', 'vcx-ib-dkms.dkms',
                'vcx-ib-dkms.docs', 'vcx-ib-dkms.install',
                'vcx-ib-dkms.lintian-overrides', 'vcx-ib-dkms.postinst',
                'vcx-ib-dkms.preinst', 'vcx-ib-dkms.prerm', 'vcx.alternatives',
                'vcx.lintian-overrides']
  install_data(top / 'debian' / name, install_dir: home / 'debian')
endforeach
install_data(top / 'debian/source/format', install_dir: home / 'debian/source')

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
install_man('vcx.1', qemu_name + '.1')
install_data('vcx.bash', rename: 'vcx',
             install_dir: datadir / 'bash-completion/completions')

version = meson.project_version()
packages = {'deb': ['vcx_@0@_amd64.deb'.format(version), 'any'],
            'dkms': ['vcx-ib-dkms_@0@_all.deb'.format(version), 'all']}
foreach part, package : packages
  alias_target('build-' + part, custom_target(
    output: package[0], depfile: package[0] + '.d',
    command: [step, 'deb', '@OUTPUT@', package[1]], console: true))
endforeach
