/* One request and its reply, as libmicrohttpd's callbacks see them. */
#ifndef WEFT_SERVICE_EXCHANGE_H
#define WEFT_SERVICE_EXCHANGE_H

#include "service/http.h"
#include "service/libraries.h"

/* What answers requests. */
struct desk {
    struct guard guard;
    const struct route *routes;
    void *context;
};

/* An MHD_AccessHandlerCallback, whose `context` is a desk. */
enum MHD_Result exchange_advance(void *context, struct MHD_Connection *connection, const char *path,
                                 const char *method, const char *version, const char *data,
                                 size_t *size, void **own);

/* An MHD_RequestCompletedCallback. */
void exchange_end(void *context, struct MHD_Connection *connection, void **own,
                  enum MHD_RequestTerminationCode code);

#endif
