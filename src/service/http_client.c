/* Sets up a libcurl handle that notices a cut network quickly, and never uses a proxy. */
#include "service/http_client.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#include "base/address.h"
#include "base/error.h"
#include "base/json_fields.h"
#include "service/easy_handle.h"
#include "service/service.h"

enum {
    /* After a cut, a new connection recovers sooner than TCP's exponential back-off. */
    UNACKNOWLEDGED_MS = 900,
    COMMAND_TIMEOUT_MS = 5000,
};

static int tune_socket(void *context, curl_socket_t fd, curlsocktype purpose)
{
    struct http_client *client = context;

    (void)purpose;
    if (client->trust == TRUST_PROVED || client->trust == TRUST_LAPSED) {
        client->trust = TRUST_LAPSED;
        return CURL_SOCKOPT_ERROR;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){UNACKNOWLEDGED_MS}, sizeof(int));
    return CURL_SOCKOPT_OK;
}

static size_t gather(char *data, size_t one, size_t size, void *context)
{
    struct http_client *client = context;
    char *answer = size <= client->limit - client->size
                       ? realloc(client->answer, client->size + size + 1)
                       : NULL;

    (void)one;
    if (!answer)
        return 0;
    memcpy(answer + client->size, data, size);
    client->answer = answer;
    client->size += size;
    return size;
}

static bool add_header(struct http_client *client, const char *header)
{
    struct curl_slist *headers = curl.slist_append(client->headers, header);

    client->headers = headers ? headers : client->headers;
    return headers != NULL;
}

/* A discovered server is dialled at its address, and must show a certificate for `name`. */
static bool expect_name(struct http_client *client, const char *address, const char *name)
{
    char rule[SERVER_NAME_SIZE + 2];

    snprintf(client->origin, sizeof client->origin, "https://%s%s", name, strrchr(address, ':'));
    snprintf(rule, sizeof rule, "::%s", address);
    client->connect_to = curl.slist_append(NULL, rule);
    return (client->connect_to &&
            curl.easy_setopt(client->easy, CURLOPT_CONNECT_TO, client->connect_to) == CURLE_OK) ||
           FAIL(false, "no memory for a connection");
}

static bool expect_proof(struct http_client *client, const char *address, const char *token)
{
    char host[ADDRESS_SIZE];
    struct addrinfo *found;
    uint16_t port;

    if (!address_read(address, DEFAULT_PORT, host, &port) ||
        address_resolve(host, port, AI_NUMERICHOST, &found) != 0)
        return FAIL(false, "%s is no IP address", address);
    text_copy(client->token, sizeof client->token, token);
    client->terms = (struct proof_terms){.token = client->token, .challenge = client->challenge};
    memcpy(&client->terms.server, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    client->trust = TRUST_NONE;
    return true;
}

static bool distrust_if_discovered(struct http_client *client, const struct pull_settings *settings)
{
    const char *address = strstr(client->server, "://") + strlen("://");

    if (!*settings->discovery.name)
        return true;
    if (strncmp(client->server, "https:", 6) == 0)
        return expect_name(client, address, text_of(settings->entry, "server_name"));
    return !*settings->token || expect_proof(client, address, settings->token);
}

bool http_client_open(struct http_client *client, const struct pull_settings *settings,
                      size_t limit)
{
    const char *ca_file = text_or_null(settings->entry, "ca_file");
    char authorization[TOKEN_MAX + 32];

    *client = (struct http_client){
        .easy = curl.easy_init(), .connections = curl.share_init(), .limit = limit};
    snprintf(authorization, sizeof authorization, "Authorization: Bearer %s", settings->token);
    if (!client->easy || !client->connections ||
        curl.share_setopt(client->connections, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT) !=
            CURLSHE_OK ||
        curl.easy_setopt(client->easy, CURLOPT_SHARE, client->connections) != CURLE_OK ||
        !add_header(client, "Content-Type: application/json") || !add_header(client, "Expect:") ||
        (*settings->token && !add_header(client, authorization)))
        return FAIL(false, "no memory for a connection");

    CURL *easy = client->easy;
    text_copy(client->server, sizeof client->server, settings->url.server);
    text_copy(client->origin, sizeof client->origin, settings->url.server);
    curl.easy_setopt(easy, CURLOPT_SOCKOPTDATA, client);
    curl.easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, tune_socket);
    curl.easy_setopt(easy, CURLOPT_WRITEFUNCTION, gather);
    curl.easy_setopt(easy, CURLOPT_WRITEDATA, client);
    curl.easy_setopt(easy, CURLOPT_ERRORBUFFER, client->error);
    return easy_handle_set_up(easy, ca_file) && distrust_if_discovered(client, settings);
}

void http_client_close(struct http_client *client)
{
    if (client->easy)
        curl.easy_cleanup(client->easy);
    if (client->headers)
        curl.slist_free_all(client->headers);
    if (client->connect_to)
        curl.slist_free_all(client->connect_to);
    if (client->connections)
        curl.share_cleanup(client->connections);
    free(client->answer);
    *client = (struct http_client){0};
}

void http_client_prepare(struct http_client *client, const char *method, const char *path,
                         json_t *body, long timeout_ms)
{
    char *text = json_dumps(body, JSON_COMPACT), url[2 * SERVER_NAME_SIZE];

    snprintf(url, sizeof url, "%s%s", client->origin, path);
    curl.easy_setopt(client->easy, CURLOPT_HTTPHEADER,
                     client->trust == TRUST_NONE ? NULL : client->headers);
    curl.easy_setopt(client->easy, CURLOPT_URL, url);
    curl.easy_setopt(client->easy, CURLOPT_TIMEOUT_MS, timeout_ms);
    curl.easy_setopt(client->easy, CURLOPT_CUSTOMREQUEST, method);
    if (text)
        curl.easy_setopt(client->easy, CURLOPT_COPYPOSTFIELDS, text);
    else
        curl.easy_setopt(client->easy, CURLOPT_HTTPGET, 1L);
    client->error[0] = '\0';
    client->size = 0;
    free(text);
    json_decref(body);
}

static void explain_failure(const struct http_client *client, CURLcode result,
                            struct oper_status *why)
{
    const char *error = *client->error ? client->error : curl.easy_strerror(result);
    long os_error = 0;

    curl.easy_getinfo(client->easy, CURLINFO_OS_ERRNO, &os_error);
    if (client->trust == TRUST_LAPSED)
        oper_status_set(why, STATE_CONNECTING, "%s has closed the connection", client->server);
    else if (result == CURLE_WRITE_ERROR)
        oper_status_set(why, STATE_FAILED, "%s answers with over %zu bytes", client->server,
                        client->limit);
    else if (result == CURLE_PEER_FAILED_VERIFICATION)
        oper_status_set(why, STATE_REFUSED, "cannot trust %s: %s; see --ca-file", client->server,
                        error);
    else
        oper_status_set(why, STATE_CONNECTING, "cannot reach %s: %s", client->server,
                        result == CURLE_COULDNT_CONNECT && os_error ? strerror((int)os_error)
                                                                    : error);
}

json_t *http_client_finish(struct http_client *client, CURLcode result, struct oper_status *why)
{
    json_t *answer = NULL;
    long status = 0;

    curl.easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &status);
    /* Only a status may be larger than json_parse_object() accepts. */
    if (result == CURLE_OK && client->size > 0)
        answer = client->limit > JSON_SIZE_LIMIT
                     ? json_loadb(client->answer, client->size, 0, NULL)
                     : json_parse_object(client->answer, client->size, "the answer");
    free(client->answer);
    client->answer = NULL;
    if (status == MHD_HTTP_OK && json_is_object(answer))
        return answer;

    if (result != CURLE_OK)
        explain_failure(client, result, why);
    else if (text_or_null(answer, "error"))
        oper_status_set(why, STATE_REFUSED, "%s says: %s", client->server,
                        text_of(answer, "error"));
    else
        oper_status_set(why, STATE_FAILED, "%s does not answer as Weft does (HTTP status %ld)",
                        client->server, status);
    if (client->trust != TRUST_GIVEN && result != CURLE_OK)
        client->trust = TRUST_NONE;
    json_decref(answer);
    return NULL;
}

bool http_client_prepare_proof(struct http_client *client, long timeout_ms)
{
    char path[3 * PROOF_SIZE], proof[PROOF_SIZE];

    if (!proof_make_challenge(client->challenge))
        return false;
    snprintf(path, sizeof path, "/v1/proof?challenge=%s&proof=%s", client->challenge,
             proof_make(proof, PROOF_OF_PULLER, &client->terms));
    http_client_prepare(client, "GET", path, NULL, timeout_ms);
    return true;
}

bool http_client_finish_proof(struct http_client *client, CURLcode result, struct oper_status *why)
{
    json_t *answer = http_client_finish(client, result, why);

    if (answer && proof_holds(text_of(answer, "proof"), PROOF_OF_SERVER, &client->terms)) {
        client->trust = TRUST_PROVED;
    } else if (result == CURLE_OK) {
        const struct oper_status cause = answer ? (struct oper_status){0} : *why;
        oper_status_set(why, STATE_REFUSED, "%s has not proved that it has the token%s%s",
                        client->server, answer ? "" : "; ", cause.reason);
    }
    json_decref(answer);
    return client->trust == TRUST_PROVED;
}

static json_t *ask(json_t *entry, const char *method, const char *path, json_t *body,
                   bool *is_there)
{
    struct pull_settings settings;
    struct http_client client = {0};
    struct oper_status why = {.state = STATE_NONE};
    json_t *answer = NULL;

    if (pull_settings_read(&settings, entry) &&
        http_client_open(&client, &settings, LIMIT_STATUS)) {
        http_client_prepare(&client, method, path, json_incref(body), COMMAND_TIMEOUT_MS);
        answer = http_client_finish(&client, curl.easy_perform(client.easy), &why);
        if (!answer)
            weft_error_set("%s", why.reason);
    }
    http_client_close(&client);
    pull_settings_free(&settings);
    *is_there = why.state != STATE_CONNECTING;
    return answer;
}

json_t *service_ask(json_t *entry, const char *method, const char *path, json_t *body)
{
    return ask(entry, method, path, body, &(bool){false});
}

json_t *service_fetch_status(json_t *entry, bool *is_there)
{
    json_t *status = ask(entry, "GET", "/v1/status", NULL, is_there);

    if (!status || json_is_array(json_object_get(status, "flows")))
        return status;
    json_decref(status);
    return FAIL(NULL, "%s does not answer as Weft does", text_of(entry, "url"));
}
