/* This file compiles only if every offset and constant of ours is that of NVIDIA's headers. */
#include "records.h"
#include "sources/cuda/cupti_abi.h"
#include "sources/cuda/nvtx_abi.h"

#include <nvtx3/nvToolsExt.h>

#define SAME(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #ours)
#define FIELD(ours, our_field, theirs, their_field) \
    SAME(offsetof(struct ours, our_field), offsetof(theirs, their_field)); \
    SAME(sizeof(__typeof__((struct ours){0}.our_field)), \
         sizeof(__typeof__((theirs){0}.their_field)))

SAME(CUPTI_IS_WELL, CUPTI_SUCCESS);
SAME(CUPTI_HAS_SUBSCRIBER, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
SAME(DOMAIN_DRIVER, CUPTI_CB_DOMAIN_DRIVER_API);
SAME(DOMAIN_RUNTIME, CUPTI_CB_DOMAIN_RUNTIME_API);
SAME((int)CUPTI_DRIVER_TRACE_CBID_SIZE <= (int)MOST_CALLBACK_IDS, 1);
SAME((int)CUPTI_RUNTIME_TRACE_CBID_SIZE <= (int)MOST_CALLBACK_IDS, 1);
SAME(ACTIVITY_COPY, CUPTI_ACTIVITY_KIND_MEMCPY);
SAME(ACTIVITY_SET, CUPTI_ACTIVITY_KIND_MEMSET);
SAME(ACTIVITY_KERNEL, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
SAME(ACTIVITY_PEER_COPY, CUPTI_ACTIVITY_KIND_MEMCPY2);
SAME(ACTIVITY_DRIVER_CALL, CUPTI_ACTIVITY_KIND_DRIVER);
SAME(ACTIVITY_RUNTIME_CALL, CUPTI_ACTIVITY_KIND_RUNTIME);
SAME(ACTIVITY_OVERHEAD, CUPTI_ACTIVITY_KIND_OVERHEAD);
SAME(ACTIVITY_EVENT, CUPTI_ACTIVITY_KIND_CUDA_EVENT);
SAME(ACTIVITY_SYNCHRONIZATION, CUPTI_ACTIVITY_KIND_SYNCHRONIZATION);
SAME(ACTIVITY_EXTERNAL_CORRELATION, CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION);
SAME(ATTRIBUTE_PER_THREAD_BUFFERS, CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER);
SAME(FLUSH_UNFINISHED_TOO, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
SAME(MEMORY_PAGEABLE, CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE);
SAME(0, CUPTI_API_ENTER);
#define DIRECTION(ours, theirs) SAME(COPY_##ours, CUPTI_ACTIVITY_MEMCPY_KIND_##theirs)
DIRECTION(TO_DEVICE, HTOD);
DIRECTION(TO_HOST, DTOH);
DIRECTION(TO_ARRAY, HTOA);
DIRECTION(FROM_ARRAY, ATOH);
DIRECTION(ON_HOST, HTOH);
DIRECTION(BETWEEN_DEVICES, PTOP);

FIELD(cupti_call, is_exit, CUpti_CallbackData, callbackSite);
FIELD(cupti_call, correlation, CUpti_CallbackData, correlationId);

#define TIMES(ours, theirs) \
    FIELD(ours, start_ns, theirs, start); \
    FIELD(ours, end_ns, theirs, end)
TIMES(cupti_interval, CUpti_ActivityAPI);
TIMES(cupti_interval, CUpti_ActivitySynchronization);
TIMES(cupti_interval, CUpti_ActivitySynchronization2);
TIMES(cupti_overhead, CUpti_ActivityOverhead);
TIMES(cupti_overhead, CUpti_ActivityOverhead3);
FIELD(cupti_event, reached_ns, CUpti_ActivityCudaEvent2, deviceTimestamp);

#define WORK(ours, theirs) \
    FIELD(ours, kind, theirs, kind); \
    TIMES(ours, theirs); \
    FIELD(ours, device, theirs, deviceId); \
    FIELD(ours, stream, theirs, streamId)
#define KERNEL(theirs) \
    WORK(cupti_kernel, theirs); \
    FIELD(cupti_kernel, correlation, theirs, correlationId); \
    FIELD(cupti_kernel, completed_ns, theirs, completed); \
    FIELD(cupti_kernel, queued_ns, theirs, queued); \
    FIELD(cupti_kernel, submitted_ns, theirs, submitted); \
    FIELD(cupti_kernel, name, theirs, name)
#define COPY(theirs, our_correlation) \
    WORK(cupti_copy, theirs); \
    FIELD(cupti_copy, bytes, theirs, bytes); \
    FIELD(cupti_copy, our_correlation, theirs, correlationId)
#define DESCRIBED(theirs) \
    FIELD(cupti_copy, direction, theirs, copyKind); \
    FIELD(cupti_copy, from, theirs, srcKind); \
    FIELD(cupti_copy, to, theirs, dstKind)
KERNEL(CUpti_ActivityKernel9);
KERNEL(kernel_record);
#if CUDA_VERSION >= 13020
KERNEL(CUpti_ActivityKernel11);
#endif
#if CUDA_VERSION >= 13050
KERNEL(CUpti_ActivityKernel13);
#endif
COPY(CUpti_ActivityMemcpy5, correlation);
COPY(copy_record, correlation);
COPY(set_record, correlation);
COPY(peer_copy_record, peer_correlation);
DESCRIBED(CUpti_ActivityMemcpy5);
DESCRIBED(copy_record);
DESCRIBED(peer_copy_record);

SAME(EXPORTS_CALLBACKS, NVTX_ETID_CALLBACKS);
SAME(MODULE_CORE, NVTX_CB_MODULE_CORE);
SAME(MODULE_DOMAINS, NVTX_CB_MODULE_CORE2);
SAME(MESSAGE_NARROW, NVTX_MESSAGE_TYPE_ASCII);
SAME(MESSAGE_WIDE, NVTX_MESSAGE_TYPE_UNICODE);
SAME(MESSAGE_REGISTERED, NVTX_MESSAGE_TYPE_REGISTERED);
SAME(DEPTH_UNTRACKED, NVTX_NO_PUSH_POP_TRACKING);
#define THREE(ours, theirs) \
    SAME(CORE_##ours, NVTX_CBID_CORE_##theirs##Ex); \
    SAME(CORE_##ours##_NARROW, NVTX_CBID_CORE_##theirs##A); \
    SAME(CORE_##ours##_WIDE, NVTX_CBID_CORE_##theirs##W); \
    SAME(DOMAIN_##ours, NVTX_CBID_CORE2_Domain##theirs##Ex)
THREE(MARK, Mark);
THREE(START, RangeStart);
THREE(PUSH, RangePush);
SAME(CORE_END, NVTX_CBID_CORE_RangeEnd);
SAME(CORE_POP, NVTX_CBID_CORE_RangePop);
SAME(DOMAIN_END, NVTX_CBID_CORE2_DomainRangeEnd);
SAME(DOMAIN_POP, NVTX_CBID_CORE2_DomainRangePop);
SAME(DOMAIN_REGISTER_NARROW, NVTX_CBID_CORE2_DomainRegisterStringA);
SAME(DOMAIN_REGISTER_WIDE, NVTX_CBID_CORE2_DomainRegisterStringW);
SAME(DOMAIN_CREATE_NARROW, NVTX_CBID_CORE2_DomainCreateA);
SAME(DOMAIN_CREATE_WIDE, NVTX_CBID_CORE2_DomainCreateW);
FIELD(nvtx_event, message_type, nvtxEventAttributes_t, messageType);
FIELD(nvtx_event, message, nvtxEventAttributes_t, message);
FIELD(nvtx_callbacks, get_table, NvtxExportTableCallbacks, GetModuleFunctionTable);
