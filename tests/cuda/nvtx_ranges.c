/* This library makes every form of NVTX's ranges. */
#include <nvtx3/nvToolsExt.h>

int annotate(void)
{
    int depth = nvtxRangePushA("outer");
    for (int i = 0; i < 3; i++) {
        nvtxRangePushW(L"wide");
        nvtxMarkA("here");
        nvtxRangePop();
    }
    nvtxRangeEnd(nvtxRangeStartA("started"));
    const char *const domains[] = {"solver", "NCCL"};
    for (int i = 0; i < 2; i++) {
        nvtxDomainHandle_t domain = nvtxDomainCreateA(domains[i]);
        nvtxEventAttributes_t event = {.version = NVTX_VERSION,
                                       .size = sizeof event,
                                       .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
                                       .message.registered =
                                           nvtxDomainRegisterStringA(domain, "kept")};
        nvtxDomainRangePushEx(domain, &event);
        nvtxDomainRangePop(domain);
        nvtxDomainRangePop(domain);
    }
    depth += nvtxRangePop();
    return depth + nvtxRangePop();
}

/* XLA gives its annotations to its own profiler only if this domain has no handle. */
int xla_sees_a_tool(void)
{
    return nvtxDomainCreateA("TSL") != NULL || nvtxDomainCreateW(L"TSL") != NULL;
}
