/* The sizes, offsets and constants that programs built for the MXL SDK rely on, on 64-bit Linux. */
#include <mxl/fabrics.h>
#include <mxl/flow.h>
#include <mxl/time.h>

#include "support/test.h"

#define SIZE(type, size) assert_int_equal(sizeof(type), size)
#define FIELD(type, field, offset, size)                                                           \
    do {                                                                                           \
        assert_int_equal(offsetof(type, field), offset);                                           \
        assert_int_equal(sizeof(__typeof__(((type *)NULL)->field)), size);                         \
    } while (0)

static void test_flow_info(void **state)
{
    SIZE(mxlFlowInfo, 2048);
    SIZE(mxlFlowConfigInfo, 192);
    SIZE(mxlCommonFlowConfigInfo, 128);
    SIZE(mxlDiscreteFlowConfigInfo, 64);
    SIZE(mxlContinuousFlowConfigInfo, 64);
    SIZE(mxlFlowRuntimeInfo, 64);
    FIELD(mxlFlowInfo, version, 0, 4);
    FIELD(mxlFlowInfo, size, 4, 4);
    FIELD(mxlFlowInfo, config.common.id, 8, 16);
    FIELD(mxlFlowInfo, config.common.format, 24, 4);
    FIELD(mxlFlowInfo, config.common.flags, 28, 4);
    FIELD(mxlFlowInfo, config.common.grainRate.numerator, 32, 8);
    FIELD(mxlFlowInfo, config.common.grainRate.denominator, 40, 8);
    FIELD(mxlFlowInfo, config.common.maxCommitBatchSizeHint, 48, 4);
    FIELD(mxlFlowInfo, config.common.maxSyncBatchSizeHint, 52, 4);
    FIELD(mxlFlowInfo, config.common.payloadLocation, 56, 4);
    FIELD(mxlFlowInfo, config.common.deviceIndex, 60, 4);
    FIELD(mxlFlowInfo, config.discrete.sliceSizes, 136, 16);
    FIELD(mxlFlowInfo, config.discrete.grainCount, 152, 4);
    FIELD(mxlFlowInfo, config.continuous.channelCount, 136, 4);
    FIELD(mxlFlowInfo, config.continuous.bufferLength, 140, 4);
    FIELD(mxlFlowInfo, runtime.headIndex, 200, 8);
    FIELD(mxlFlowInfo, runtime.lastWriteTime, 208, 8);
    FIELD(mxlFlowInfo, runtime.lastReadTime, 216, 8);
}

static void test_grain_info(void **state)
{
    SIZE(mxlGrainInfo, 4096);
    FIELD(mxlGrainInfo, version, 0, 4);
    FIELD(mxlGrainInfo, size, 4, 4);
    FIELD(mxlGrainInfo, index, 8, 8);
    FIELD(mxlGrainInfo, flags, 16, 4);
    FIELD(mxlGrainInfo, grainSize, 20, 4);
    FIELD(mxlGrainInfo, totalSlices, 24, 2);
    FIELD(mxlGrainInfo, validSlices, 26, 2);
}

#define WINDOW(type)                                                                               \
    SIZE(type, 48);                                                                                \
    FIELD(type, base.fragments[0].pointer, 0, 8);                                                  \
    FIELD(type, base.fragments[1].size, 24, 8);                                                    \
    FIELD(type, stride, 32, 8);                                                                    \
    FIELD(type, count, 40, 8)

static void test_windows_and_version(void **state)
{
    WINDOW(mxlWrappedMultiBufferSlice);
    WINDOW(mxlMutableWrappedMultiBufferSlice);
    SIZE(mxlVersionType, 16);
    FIELD(mxlVersionType, major, 0, 2);
    FIELD(mxlVersionType, minor, 2, 2);
    FIELD(mxlVersionType, bugfix, 4, 2);
    FIELD(mxlVersionType, build, 6, 2);
    FIELD(mxlVersionType, full, 8, 8);
}

static void test_fabrics_configuration(void **state)
{
    SIZE(mxlFabricsInterfaceConfig, 56);
    FIELD(mxlFabricsInterfaceConfig, version, 0, 4);
    FIELD(mxlFabricsInterfaceConfig, provider, 4, 4);
    FIELD(mxlFabricsInterfaceConfig, caps.version, 8, 4);
    FIELD(mxlFabricsInterfaceConfig, caps.flags, 16, 8);
    FIELD(mxlFabricsInterfaceConfig, caps.maxMessageSize, 24, 8);
    FIELD(mxlFabricsInterfaceConfig, address.node, 32, 8);
    FIELD(mxlFabricsInterfaceConfig, address.service, 40, 8);
    FIELD(mxlFabricsInterfaceConfig, attr, 48, 8);
    SIZE(mxlFabricsTargetConfig, 72);
    FIELD(mxlFabricsTargetConfig, interface, 8, 56);
    FIELD(mxlFabricsTargetConfig, writer, 64, 8);
    SIZE(mxlFabricsInitiatorConfig, 72);
    FIELD(mxlFabricsInitiatorConfig, interface, 8, 56);
    FIELD(mxlFabricsInitiatorConfig, reader, 64, 8);
    SIZE(mxlFabricsInterfaceList, 64);
    FIELD(mxlFabricsInterfaceList, next, 0, 8);
    FIELD(mxlFabricsInterfaceList, interface, 8, 56);
}

static void test_constants(void **state)
{
    const mxlStatus from_0[] = {MXL_STATUS_OK,
                                MXL_ERR_UNKNOWN,
                                MXL_ERR_FLOW_NOT_FOUND,
                                MXL_ERR_OUT_OF_RANGE_TOO_LATE,
                                MXL_ERR_OUT_OF_RANGE_TOO_EARLY,
                                MXL_ERR_INVALID_FLOW_READER,
                                MXL_ERR_INVALID_FLOW_WRITER,
                                MXL_ERR_TIMEOUT,
                                MXL_ERR_INVALID_ARG,
                                MXL_ERR_CONFLICT,
                                MXL_ERR_PERMISSION_DENIED,
                                MXL_ERR_FLOW_INVALID};
    const mxlStatus from_1024[] = {
        MXL_ERR_STRLEN,        MXL_ERR_INTERRUPTED, MXL_ERR_NO_FABRIC,
        MXL_ERR_INVALID_STATE, MXL_ERR_INTERNAL,    MXL_ERR_NOT_READY,
        MXL_ERR_NOT_FOUND,     MXL_ERR_EXISTS,      MXL_ERR_UNSUPPORTED_OPERATION};

    for (size_t i = 0; i < COUNT_OF(from_0); i++)
        assert_int_equal(from_0[i], i);
    for (size_t i = 0; i < COUNT_OF(from_1024); i++)
        assert_int_equal(from_1024[i], 1024 + i);
    SIZE(mxlStatus, 4);
    assert_int_equal(MXL_DATA_FORMAT_VIDEO, 1);
    assert_int_equal(MXL_DATA_FORMAT_AUDIO, 2);
    assert_int_equal(MXL_DATA_FORMAT_DATA, 3);
    assert_int_equal(MXL_GRAIN_FLAG_INVALID, 1);
    assert_int_equal(MXL_GRAIN_VALID_SLICES_ANY, 0);
    assert_int_equal(MXL_GRAIN_VALID_SLICES_ALL, 65535);
    assert_int_equal(MXL_UNDEFINED_INDEX, UINT64_MAX);
    assert_int_equal(MXL_FABRICS_PROVIDER_TCP, 1);
    assert_int_equal(MXL_FABRICS_PROVIDER_VERBS, 2);
    assert_int_equal(MXL_FABRICS_PROVIDER_EFA, 3);
    assert_int_equal(MXL_FABRICS_PROVIDER_SHM, 4);
    assert_int_equal(MXL_FABRICS_IFACE_CAP_BLOCKING_OPERATIONS, 1);
    assert_int_equal(MXL_FABRICS_IFACE_CAP_REMOTE_WRITE, 2);
    assert_int_equal(MXL_FABRICS_IFACE_CAP_SEND_RECEIVE, 4);
}

TEST_MAIN(cmocka_unit_test(test_flow_info), cmocka_unit_test(test_grain_info),
          cmocka_unit_test(test_windows_and_version), cmocka_unit_test(test_fabrics_configuration),
          cmocka_unit_test(test_constants))
