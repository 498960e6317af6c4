#include "service/nmos/client.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/error.h"
#include "service/easy_handle.h"

static size_t take_header(char *line, size_t one, size_t size, void *answer)
{
    (void)one;
    nmos_answer_take_header(answer, line, size);
    return size;
}

static size_t take_data(char *data, size_t one, size_t size, void *file)
{
    return (size_t)ftell(file) + size <= NMOS_LIMIT_ANSWER ? fwrite(data, one, size, file) : 0;
}

bool nmos_client_open(struct nmos_client *client, const char *ca_file)
{
    CURL *easy = curl.easy_init();

    *client = (struct nmos_client){easy, curl.multi_init(), .stop = eventfd(0, EFD_CLOEXEC)};
    if (!easy || !client->transfers || client->stop < 0)
        return FAIL(false, "cannot make a client for NMOS: %m");
    curl.easy_setopt(easy, CURLOPT_HEADERFUNCTION, take_header);
    curl.easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_data);
    return easy_handle_set_up(easy, ca_file);
}

void nmos_client_close(struct nmos_client *client)
{
    if (client->easy)
        curl.easy_cleanup(client->easy);
    if (client->transfers)
        curl.multi_cleanup(client->transfers);
    if (client->stop >= 0)
        close(client->stop);
}

void nmos_client_stop(struct nmos_client *client)
{
    eventfd_write(client->stop, 1);
}

bool nmos_client_pause(const struct nmos_client *client, uint64_t until)
{
    const uint64_t now = clock_now_ns();
    const struct timespec wait = clock_timespec(until > now ? until - now : 0);

    return ppoll(&(struct pollfd){.fd = client->stop, .events = POLLIN}, 1, &wait, NULL) <= 0;
}

/* As curl_easy_perform, but it can be stopped. */
static CURLcode perform(struct nmos_client *client)
{
    const CURLMsg *message = NULL;
    int count;

    if (!nmos_client_pause(client, client->next_at) ||
        curl.multi_add_handle(client->transfers, client->easy) != CURLM_OK)
        return CURLE_ABORTED_BY_CALLBACK;
    client->next_at = clock_deadline(NS_PER_S / NMOS_LIMIT_RATE);
    while (nmos_client_pause(client, 0) &&
           curl.multi_perform(client->transfers, &count) == CURLM_OK &&
           !(message = curl.multi_info_read(client->transfers, &count)))
        curl.multi_poll(client->transfers, &(struct curl_waitfd){client->stop, CURL_WAIT_POLLIN, 0},
                        1, NMOS_NODE_TIMEOUT_MS, NULL);

    const CURLcode result = message ? message->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl.multi_remove_handle(client->transfers, client->easy);
    return result;
}

static bool explain(const struct nmos_client *client, const char *api, CURLcode result,
                    struct oper_status *why)
{
    long os_error = 0;

    curl.easy_getinfo(client->easy, CURLINFO_OS_ERRNO, &os_error);
    if (result == CURLE_WRITE_ERROR)
        return oper_status_set(why, STATE_FAILED, "%s answers with over %d bytes", api,
                               NMOS_LIMIT_ANSWER);
    if (result == CURLE_PEER_FAILED_VERIFICATION)
        return oper_status_set(why, STATE_REFUSED,
                               "cannot trust the certificate of %s; see --nmos-ca-file", api);
    errno = (int)os_error;
    if (result == CURLE_COULDNT_CONNECT && os_error)
        return oper_status_set(why, STATE_CONNECTING, "cannot reach %s: %m", api);
    return oper_status_set(why, STATE_CONNECTING, "cannot reach %s: %s", api,
                           curl.easy_strerror(result));
}

static bool get(struct nmos_client *client, const struct nmos_request *request, const char *slash,
                struct nmos_answer *answer)
{
    char url[2 * NMOS_URL_SIZE], *text = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&text, &size);

    *answer = (struct nmos_answer){0};
    snprintf(url, sizeof url, "%s%s%s%s", request->api, request->path, slash, request->query);
    curl.easy_setopt(client->easy, CURLOPT_URL, url);
    curl.easy_setopt(client->easy, CURLOPT_TIMEOUT_MS, request->timeout_ms);
    curl.easy_setopt(client->easy, CURLOPT_HEADERDATA, answer);
    curl.easy_setopt(client->easy, CURLOPT_WRITEDATA, file);

    CURLcode result = file ? perform(client) : CURLE_OUT_OF_MEMORY;
    if (file && fclose(file) != 0)
        result = CURLE_OUT_OF_MEMORY;
    if (result == CURLE_OK) {
        curl.easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &answer->status);
        nmos_answer_take_body(answer, request, text, size);
    } else {
        explain(client, request->api, result, &answer->why);
    }
    free(text);
    return answer->body != NULL;
}

/* An NMOS API may redirect a path to the same with a slash, so that is tried in its place. */
bool nmos_get(struct nmos_client *client, const struct nmos_request *request,
              struct nmos_answer *answer)
{
    return get(client, request, "", answer) ||
           (answer->status / 100 == 3 && get(client, request, "/", answer));
}
