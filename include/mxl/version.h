/* The version of the MXL API that these headers declare. mxlGetVersion() also names Weft's own. */
#ifndef MXL_VERSION_H
#define MXL_VERSION_H

#define MXL_VERSION_MAJOR 1
#define MXL_VERSION_MINOR 1
#define MXL_VERSION_PATCH 0
#define MXL_VERSION_BUILD 0
#define MXL_VERSION_FULL "1.1.0+weft"

#endif
