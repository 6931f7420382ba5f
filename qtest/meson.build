# SPDX-License-Identifier: GPL-2.0-or-later

vcx_driver = static_library('vcx-driver', genh, files(
  'driver/adapter.c',
  'driver/queues.c',
  'driver/verbs.c',
  'driver/wire.c',
), dependencies: [qemuutil, zlib], include_directories: '..',
   build_by_default: false)

vcx_qtests = []
foreach name : [
  'command',
  'ethernet',
  'fault',
  'guest',
  'inspect',
  'mkey',
  'paging',
  'queue',
  'random',
  'rule',
  'srq',
  'transport',
  'wire',
]
  vcx_qtests += executable('vcx-@0@-test'.format(name), name + '-test.c',
                           link_with: vcx_driver, include_directories: '..',
                           dependencies: [qemuutil, qos, zlib],
                           build_by_default: false)
endforeach

alias_target('vcx-qtests', vcx_qtests)
