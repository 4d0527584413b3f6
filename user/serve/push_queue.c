#include "push_queue.h"

#include <allocbpf/units.h>
#include <curl/curl.h>
#include <stdio.h>

#define MAX_QUEUED_BYTES (32 * MIB)
#define BYTES_OF_AN_UPLOAD 512 /* beside its profile */
#define TIMEOUT_S 15L
#define FIRST_BACK_OFF_S 1.0
#define MAX_BACK_OFF_S 60.0
#define MAX_RETRY_AFTER_S 300
#define SAY_AGAIN_NS (600 * NS_PER_S)
#define DRAIN_US (3 * G_TIME_SPAN_SECOND)

#define HTTP_TIMEOUT 408
#define HTTP_TOO_MANY 429
#define HTTP_SERVER_ERRORS 500

struct upload {
    char *query;
    GBytes *profile;
};

struct push_queue {
    const struct settings *settings;
    char *url;
    GMutex lock;
    GCond has_changed;
    GQueue uploads;
    size_t bytes;
    bool is_sending, is_draining;
    json_int_t pushed, failures, dropped;
};

struct answer {
    CURLcode cause;
    long status;
    curl_off_t retry_after_s;
};

static size_t bytes_of(const struct upload *upload)
{
    return g_bytes_get_size(upload->profile) + BYTES_OF_AN_UPLOAD;
}

static void release(struct push_queue *queue, struct upload *upload)
{
    queue->bytes -= bytes_of(upload);
    g_bytes_unref(upload->profile);
    g_free(upload->query);
    g_free(upload);
}

static size_t discard(G_GNUC_UNUSED char *bytes, size_t size, size_t count,
                      G_GNUC_UNUSED void *unused)
{
    return size * count;
}

/* libcurl verifies TLS and follows no redirect unless it is told otherwise. */
static CURL *open_client(struct push_queue *queue)
{
    const char *token = queue->settings->token, *authorities = g_getenv("SSL_CERT_FILE");
    g_autoptr(GUri) url = g_uri_parse(queue->settings->push_url,
                                      G_URI_FLAGS_HAS_PASSWORD | G_URI_FLAGS_ENCODED, NULL);
    g_autofree char *user = g_uri_unescape_string(g_uri_get_user(url), NULL);
    g_autofree char *path = g_build_path("/", "/", g_uri_get_path(url), "ingest", NULL);
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/octet-stream");
    CURL *client = curl_easy_init();

    queue->url = g_uri_join(
        G_URI_FLAGS_ENCODED, g_uri_get_scheme(url), NULL, g_uri_get_host(url), g_uri_get_port(url),
        g_str_has_suffix(g_uri_get_path(url), "/ingest") ? g_uri_get_path(url) : path, NULL, NULL);
    if (user) {
        curl_easy_setopt(client, CURLOPT_USERNAME, user);
        curl_easy_setopt(client, CURLOPT_PASSWORD, token);
    } else if (token) {
        curl_easy_setopt(client, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(client, CURLOPT_XOAUTH2_BEARER, token);
    }
    if (token && !strcmp(g_uri_get_scheme(url), "http")) /* to loopback, and no proxy may see it */
        curl_easy_setopt(client, CURLOPT_PROXY, "");
    if (authorities)
        curl_easy_setopt(client, CURLOPT_CAINFO, authorities);
    curl_easy_setopt(client, CURLOPT_HTTPHEADER, curl_slist_append(headers, "Expect:"));
    curl_easy_setopt(client, CURLOPT_USERAGENT, "allocbpf/" ALLOCBPF_VERSION);
    curl_easy_setopt(client, CURLOPT_WRITEFUNCTION, discard);
    curl_easy_setopt(client, CURLOPT_TIMEOUT, TIMEOUT_S);
    curl_easy_setopt(client, CURLOPT_NOSIGNAL, 1L);
    return client;
}

static struct answer post(CURL *client, const char *base, const struct upload *upload)
{
    g_autofree char *url = g_strconcat(base, "?", upload->query, NULL);
    struct answer answer = {0};

    curl_easy_setopt(client, CURLOPT_URL, url);
    curl_easy_setopt(client, CURLOPT_POSTFIELDS, g_bytes_get_data(upload->profile, NULL));
    curl_easy_setopt(client, CURLOPT_POSTFIELDSIZE_LARGE,
                     (curl_off_t)g_bytes_get_size(upload->profile));
    answer.cause = curl_easy_perform(client);
    curl_easy_getinfo(client, CURLINFO_RESPONSE_CODE, &answer.status);
    curl_easy_getinfo(client, CURLINFO_RETRY_AFTER, &answer.retry_after_s);
    return answer;
}

static bool is_success(struct answer answer)
{
    return !answer.cause && answer.status / 100 == 2;
}

static bool may_pass(struct answer answer)
{
    return answer.cause || answer.status == HTTP_TIMEOUT || answer.status == HTTP_TOO_MANY ||
           answer.status >= HTTP_SERVER_ERRORS;
}

static void say_failure(const struct push_queue *queue, struct answer answer)
{
    g_autofree char *status = g_strdup_printf("it answered %ld", answer.status);

    fprintf(stderr, "allocbpf: warning: cannot push to %s: %s.\n%s\n", queue->url,
            answer.cause ? curl_easy_strerror(answer.cause) : status,
            may_pass(answer) ? "It will be tried again, and the recording goes on."
                             : "Such profiles are given up. Check the URL and the token.");
}

/* With the lock. Many hosts must not come back in step. */
static void back_off(struct push_queue *queue, double seconds, curl_off_t least_s)
{
    double wait_s =
        MAX(seconds * g_random_double_range(0.5, 1), (double)MIN(least_s, MAX_RETRY_AFTER_S));
    gint64 end_us = g_get_monotonic_time() + (gint64)(wait_s * G_TIME_SPAN_SECOND);
    bool was_draining = queue->is_draining;

    while (g_cond_wait_until(&queue->has_changed, &queue->lock, end_us) &&
           (least_s || queue->is_draining == was_draining))
        continue;
}

static void *send_all(void *pointer)
{
    struct push_queue *queue = pointer;
    CURL *client = open_client(queue);
    double back_off_s = FIRST_BACK_OFF_S;
    uint64_t said_ns = 0;

    g_mutex_lock(&queue->lock);
    for (struct answer last = {0};;) {
        while (!queue->uploads.length)
            g_cond_wait(&queue->has_changed, &queue->lock);

        struct upload *upload = g_queue_pop_head(&queue->uploads);

        queue->is_sending = true;
        g_mutex_unlock(&queue->lock);

        struct answer answer = post(client, queue->url, upload);

        if (!is_success(answer) && (answer.cause != last.cause || answer.status != last.status ||
                                    now_ns() > said_ns + SAY_AGAIN_NS)) {
            say_failure(queue, last = answer);
            said_ns = now_ns();
        }
        g_mutex_lock(&queue->lock);
        queue->is_sending = false;
        queue->pushed += is_success(answer);
        queue->failures += !is_success(answer);
        if (may_pass(answer)) {
            g_queue_push_head(&queue->uploads, upload);
            back_off(queue, back_off_s, answer.retry_after_s);
            back_off_s = MIN(2 * back_off_s, MAX_BACK_OFF_S);
            continue;
        }
        queue->dropped += !is_success(answer);
        back_off_s = FIRST_BACK_OFF_S;
        release(queue, upload);
        g_cond_broadcast(&queue->has_changed);
    }
    return NULL;
}

struct push_queue *push_queue_new(const struct settings *settings)
{
    struct push_queue *queue = g_new0(struct push_queue, 1);

    curl_global_init(CURL_GLOBAL_DEFAULT);
    queue->settings = settings;
    g_mutex_init(&queue->lock);
    g_cond_init(&queue->has_changed);
    g_thread_unref(g_thread_new("push", send_all, queue));
    return queue;
}

void push_queue_add(struct push_queue *queue, char *query, GBytes *profile)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&queue->lock);
    struct upload upload = {query, profile};

    queue->bytes += bytes_of(&upload);
    for (; queue->bytes > MAX_QUEUED_BYTES && queue->uploads.length; queue->dropped++)
        release(queue, g_queue_pop_head(&queue->uploads));
    g_queue_push_tail(&queue->uploads, g_memdup2(&upload, sizeof(upload)));
    g_cond_broadcast(&queue->has_changed);
}

void push_queue_drain(struct push_queue *queue)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&queue->lock);
    gint64 end_us = g_get_monotonic_time() + DRAIN_US;

    queue->is_draining = true;
    g_cond_broadcast(&queue->has_changed);
    while (queue->bytes && g_cond_wait_until(&queue->has_changed, &queue->lock, end_us))
        continue;

    json_int_t left = queue->uploads.length + queue->is_sending + queue->dropped;

    if (left)
        fprintf(stderr, "allocbpf: warning: %lld of %lld profiles were not pushed.\n", left,
                left + queue->pushed);
}

void push_queue_tell(struct push_queue *queue, json_t *figures)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&queue->lock);

    json_object_update_new(figures,
                           json_pack("{sI sI sI}", "pushed", queue->pushed, "push_failures",
                                     queue->failures, "push_dropped", queue->dropped));
}
