/*
 * vcx: the types that a header points at before they are defined
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_TYPEDEFS_H
#define VCX_CORE_TYPEDEFS_H

typedef struct VcxAdapter VcxAdapter;
typedef struct VcxCompletion VcxCompletion;
typedef struct VcxConnection VcxConnection;
typedef struct VcxCq VcxCq;
typedef struct VcxEth VcxEth;
typedef struct VcxFirmware VcxFirmware;
typedef struct VcxFunction VcxFunction;
typedef struct VcxMkey VcxMkey;
typedef struct VcxPacket VcxPacket;
typedef struct VcxPlacer VcxPlacer;
typedef struct VcxPort VcxPort;
typedef struct VcxQp VcxQp;
typedef struct VcxRequest VcxRequest;
typedef struct VcxRoce VcxRoce;
typedef struct VcxSrq VcxSrq;
typedef struct VcxVport VcxVport;

#endif
