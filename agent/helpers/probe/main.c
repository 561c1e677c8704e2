/* mezzo-probe http|tcp URL: one HTTP or TCP check, run as the task's user. It prints the HTTP
 * status, or 0 for a connection; or it fails and prints why. Whoever starts it keeps the time. */
#include <curl/curl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_REDIRECTS = 50 };

static size_t discard(const char *data, size_t size, size_t count, void *context)
{
    (void)data;
    (void)context;
    return size * count;
}

int main(int argc, char **argv)
{
    CURL *curl = argc == 3 ? curl_easy_init() : NULL;
    if (!curl) {
        fputs("mezzo-probe is started by mezzo-agent, and is of no use by itself\n", stderr);
        return EXIT_FAILURE;
    }
    char problem[CURL_ERROR_SIZE] = "";
    curl_easy_setopt(curl, CURLOPT_URL, argv[2]);
    curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, strcmp(argv[1], "tcp") == 0 ? 1L : 0L);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS);
    /* As in Mesos, the certificate is not checked, since none names 127.0.0.1. */
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, 0L);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "mezzo-probe");
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, problem);
    CURLcode result = curl_easy_perform(curl);
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_cleanup(curl);
    if (result == CURLE_OK)
        printf("%ld\n", status);
    else
        puts(*problem ? problem : curl_easy_strerror(result));
    return result == CURLE_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
