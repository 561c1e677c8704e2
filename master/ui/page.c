#include "master/ui/page.h"

void page_serve(struct http_request *request)
{
    http_refuse(request, HTTP_NOT_FOUND, "the page has no file %.200s", request->path);
}
