/* The kinds of media that a flow can carry. */
#ifndef MXL_DATAFORMAT_H
#define MXL_DATAFORMAT_H

/* Bytes in each grain of an ancillary data flow (video/smpte291), and in a slot for events. */
#define MXL_DATA_FORMAT_GRAIN_SIZE 4096

#ifdef __cplusplus
extern "C" {
#endif

/* The "format" of a flow's definition: urn:x-nmos:format:video, :audio, :data or :event. */
typedef enum mxlDataFormat {
    MXL_DATA_FORMAT_UNSPECIFIED = 0,
    MXL_DATA_FORMAT_VIDEO = 1,
    MXL_DATA_FORMAT_AUDIO = 2,
    MXL_DATA_FORMAT_DATA = 3,
    MXL_DATA_FORMAT_EVENT = 4,
} mxlDataFormat;

/* 1 if flows of `format` are read and written a grain at a time, else 0. */
static inline int mxlIsDiscreteDataFormat(int format)
{
    return format == MXL_DATA_FORMAT_VIDEO || format == MXL_DATA_FORMAT_DATA;
}

/* 1 if flows of `format` are read and written as windows of samples, else 0. */
static inline int mxlIsContinuousDataFormat(int format)
{
    return format == MXL_DATA_FORMAT_AUDIO;
}

/* 1 if flows of `format` are read and written as a queue of events, else 0. */
static inline int mxlIsEventDataFormat(int format)
{
    return format == MXL_DATA_FORMAT_EVENT;
}

/* 1 if `format` names a kind of media, else 0. */
static inline int mxlIsValidDataFormat(int format)
{
    return mxlIsDiscreteDataFormat(format) || mxlIsContinuousDataFormat(format) ||
           mxlIsEventDataFormat(format);
}

/* 1 if the library can create flows of `format`, else 0. It supports every valid format. */
static inline int mxlIsSupportedDataFormat(int format)
{
    return mxlIsValidDataFormat(format);
}

#ifdef __cplusplus
}
#endif

#endif
