# SPDX-License-Identifier: GPL-2.0-or-later

vcx_driver = static_library('vcx-driver', genh, files(
  'driver/adapter.c',
  'driver/card.c',
  'driver/checked.c',
  'driver/dc.c',
  'driver/ethernet.c',
  'driver/fabric.c',
  'driver/layouts.c',
  'driver/migration.c',
  'driver/queues.c',
  'driver/scene.c',
  'driver/srq.c',
  'driver/state.c',
  'driver/steering.c',
  'driver/user.c',
  'driver/verbs.c',
  'driver/wire.c',
  'fuzz/card.c',
  'fuzz/commands.c',
  'fuzz/extensions.c',
  'fuzz/packets.c',
  'fuzz/stage.c',
  'fuzz/wqes.c',
), dependencies: [qemuutil, zlib], include_directories: '..',
   build_by_default: false)

specific_fuzz_ss.add(when: 'CONFIG_VCX', if_true: [
  files('fuzz/register.c'), zlib,
  declare_dependency(link_with: vcx_driver, include_directories: '..'),
])

vcx_qtests = []
foreach name : [
  'answer',
  'bus',
  'card',
  'check',
  'command',
  'dc',
  'devx',
  'direct',
  'ethernet',
  'extension',
  'fabric',
  'fault',
  'flood',
  'flow',
  'guest',
  'hostile',
  'inspect',
  'kept',
  'late',
  'listing',
  'load',
  'memory',
  'mkey',
  'newer-card',
  'paging',
  'profile',
  'queue',
  'random',
  'rule',
  'script',
  'signature',
  'sriov',
  'srq',
  'state',
  'transport',
  'wait',
  'wire',
]
  vcx_qtests += executable('vcx-@0@-test'.format(name), name + '-test.c',
                           link_with: vcx_driver, include_directories: '..',
                           c_args: '-DQTEST_SOURCE="@0@"'.format(
                             meson.current_source_dir()),
                           dependencies: [qemuutil, qos, zlib],
                           build_by_default: false)
endforeach

alias_target('vcx-qtests', vcx_qtests)
