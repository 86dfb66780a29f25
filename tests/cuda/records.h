/* This header names the newest records that both minor versions of CUPTI's headers have. */
#pragma once

#include <cupti.h>

#if CUDA_VERSION >= 13000
typedef CUpti_ActivityKernel10 kernel_record;
#else
typedef CUpti_ActivityKernel9 kernel_record;
#endif
typedef CUpti_ActivityMemcpy6 copy_record;
typedef CUpti_ActivityMemset4 set_record;
typedef CUpti_ActivityMemcpyPtoP4 peer_copy_record;
