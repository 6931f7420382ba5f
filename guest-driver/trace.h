/* SPDX-License-Identifier: GPL-2.0 */
/* The driver's tracepoints. docs/mkey-cache.md lists them. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM vcx_ib

#if !defined(VCX_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define VCX_TRACE_H

#include <linux/tracepoint.h>

#include "mkey_class.h"

DECLARE_EVENT_CLASS(vcx_cache_key,
		    TP_PROTO(const struct vcx_mkey_class *class, u32 mkey, int err),
		    TP_ARGS(class, mkey, err),
		    TP_STRUCT__entry(__field(bool, ats)
				     __field(u8, mode)
				     __field(u32, access)
				     __field(u32, ndescs)
				     __field(u32, mkey)
				     __field(int, err)),
		    TP_fast_assign(__entry->ats = class->ats;
				   __entry->mode = class->access_mode;
				   __entry->access = class->fixed_access;
				   __entry->ndescs = class->ndescs;
				   __entry->mkey = mkey;
				   __entry->err = err;),
		    TP_printk("ats=%d mode=%u access=%#x ndescs=%u mkey=%#x err=%d",
			      __entry->ats, __entry->mode, __entry->access,
			      __entry->ndescs, __entry->mkey, __entry->err));

#define VCX_CACHE_KEY_EVENT(name)						\
	DEFINE_EVENT(vcx_cache_key, name,					\
		     TP_PROTO(const struct vcx_mkey_class *class, u32 mkey, int err), \
		     TP_ARGS(class, mkey, err))

VCX_CACHE_KEY_EVENT(vcx_cache_hit);
VCX_CACHE_KEY_EVENT(vcx_cache_miss);
VCX_CACHE_KEY_EVENT(vcx_cache_put);
VCX_CACHE_KEY_EVENT(vcx_cache_create);
VCX_CACHE_KEY_EVENT(vcx_cache_destroy);

TRACE_EVENT(vcx_cache_back_off,
	    TP_PROTO(unsigned int msecs),
	    TP_ARGS(msecs),
	    TP_STRUCT__entry(__field(unsigned int, msecs)),
	    TP_fast_assign(__entry->msecs = msecs;),
	    TP_printk("msecs=%u", __entry->msecs));

TRACE_EVENT(vcx_umr,
	    TP_PROTO(u32 mkey, u64 mask, int err),
	    TP_ARGS(mkey, mask, err),
	    TP_STRUCT__entry(__field(u64, mask)
			     __field(u32, mkey)
			     __field(int, err)),
	    TP_fast_assign(__entry->mask = mask;
			   __entry->mkey = mkey;
			   __entry->err = err;),
	    TP_printk("mkey=%#x mask=%#llx err=%d",
		      __entry->mkey, __entry->mask, __entry->err));

TRACE_EVENT(vcx_umr_recover,
	    TP_PROTO(unsigned int requests, int err),
	    TP_ARGS(requests, err),
	    TP_STRUCT__entry(__field(unsigned int, requests)
			     __field(int, err)),
	    TP_fast_assign(__entry->requests = requests;
			   __entry->err = err;),
	    TP_printk("requests=%u err=%d", __entry->requests, __entry->err));

TRACE_EVENT(vcx_page_fault,
	    TP_PROTO(u8 type, u32 number, int err),
	    TP_ARGS(type, number, err),
	    TP_STRUCT__entry(__field(u32, number)
			     __field(int, err)
			     __field(u8, type)),
	    TP_fast_assign(__entry->type = type;
			   __entry->number = number;
			   __entry->err = err;),
	    TP_printk("type=%u number=%#x err=%d",
		      __entry->type, __entry->number, __entry->err));

TRACE_EVENT(vcx_memory_fault,
	    TP_PROTO(u32 key, u64 address, int err),
	    TP_ARGS(key, address, err),
	    TP_STRUCT__entry(__field(u64, address)
			     __field(u32, key)
			     __field(int, err)),
	    TP_fast_assign(__entry->key = key;
			   __entry->address = address;
			   __entry->err = err;),
	    TP_printk("key=%#x address=%#llx err=%d",
		      __entry->key, __entry->address, __entry->err));

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
