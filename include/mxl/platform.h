/* Compiler-dependent macros of the MXL API. */
#ifndef MXL_PLATFORM_H
#define MXL_PLATFORM_H

#ifdef __GNUC__
#define MXL_EXPORT __attribute__((visibility("default")))
#else
#define MXL_EXPORT
#endif

/* No header here uses these two; programs written for the MXL SDK may. */
#ifdef __cplusplus
#define MXL_CONSTEXPR constexpr
#define MXL_NODISCARD [[nodiscard]]
#else
#define MXL_CONSTEXPR inline
#define MXL_NODISCARD
#endif

#endif
