/* Downloads http, https, ftp and ftps URLs with libcurl. */
#include <curl/curl.h>
#include <errno.h>

#include "agent/helpers/fetch/progress.h"
#include "agent/helpers/fetch/sources.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/version.h"

enum { MAX_REDIRECTS = 20, STATUS_OK = 200 };

/* The list applies to redirects too, so that no server can point the fetcher at a local file. */
static const char PROTOCOLS[] = "http,https,ftp,ftps";

struct sink {
    int fd;
    int problem;
};

static size_t on_data(char *data, size_t size, size_t count, void *argument)
{
    struct sink *sink = argument;
    if (write_all(sink->fd, data, size * count) == 0)
        return size * count;
    sink->problem = errno;
    return 0;
}

static int on_progress(void *argument UNUSED, curl_off_t total, curl_off_t done,
                       curl_off_t upload_total UNUSED, curl_off_t uploaded UNUSED)
{
    progress_update(done, total);
    return 0;
}

static void configure(CURL *curl, const char *url, struct sink *sink)
{
    const char *ca_file = text_or(getenv("CURL_CA_BUNDLE"), getenv("SSL_CERT_FILE"));
    const char *ca_directory = getenv("SSL_CERT_DIR");
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, PROTOCOLS);
    curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR, PROTOCOLS);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "mezzo-fetch/" MEZZO_VERSION);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, sink);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (text_is_set(ca_file))
        curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
    if (text_is_set(ca_directory))
        curl_easy_setopt(curl, CURLOPT_CAPATH, ca_directory);
}

int sources_download(const char *url, int out, struct error *err)
{
    char detail[CURL_ERROR_SIZE] = "";
    struct sink sink = { .fd = out };
    CURL *curl = curl_easy_init();
    if (!curl)
        return error_set(err, "libcurl cannot start");
    configure(curl, url, &sink);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
    CURLcode result = curl_easy_perform(curl);

    long status = 0;
    const char *scheme = NULL;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(curl, CURLINFO_SCHEME, &scheme);
    bool is_http = scheme && strcasestr(scheme, "http");
    curl_easy_cleanup(curl);
    if (sink.problem)
        return error_sys(err, sink.problem, "write it to the sandbox");
    if (result == CURLE_URL_MALFORMAT && strpbrk(url, " \t\r\n"))
        return error_set(err,
                         "the URL has white space in it; remove that, or write a space as %%20");
    if (result != CURLE_OK && result != CURLE_HTTP_RETURNED_ERROR)
        return error_set(err, "%s", text_or(detail, curl_easy_strerror(result)));
    if (result != CURLE_OK || (is_http && status != STATUS_OK))
        return error_set(err, "the server answered with status %ld", status);
    return 0;
}
