#include "tools/libmesos/mailbox.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/base/list.h"
#include "common/codec/pb.h"

struct mail {
    int kind;
    void *message;
    struct link link;
};

struct mailbox {
    void (*on_mail)(void *context, int kind, void *message);
    void *context;
    struct event_base *base;
    int wake_fd;
    struct event *wake;
    pthread_mutex_t lock;
    struct list mail;
};

static void deliver(evutil_socket_t fd, short what UNUSED, void *argument)
{
    struct mailbox *mailbox = argument;
    struct list taken = { 0 };
    eventfd_t count;
    eventfd_read(fd, &count);
    pthread_mutex_lock(&mailbox->lock);
    list_append_all(&taken, &mailbox->mail);
    pthread_mutex_unlock(&mailbox->lock);
    LIST_DRAIN (mail, &taken, struct mail, link) {
        list_remove(&mail->link);
        mailbox->on_mail(mailbox->context, mail->kind, mail->message);
        free(mail);
    }
}

struct mailbox *mailbox_create(void (*on_mail)(void *context, int kind, void *message),
                               void *context)
{
    int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct event_base *base = wake_fd >= 0 ? loop_create() : NULL;
    if (!base) {
        close_if_open(&wake_fd);
        return NULL;
    }
    struct mailbox *mailbox = NEW(struct mailbox, .on_mail = on_mail, .context = context,
                                  .base = base, .wake_fd = wake_fd);
    pthread_mutex_init(&mailbox->lock, NULL);
    mailbox->wake = event_new(base, wake_fd, EV_READ | EV_PERSIST, deliver, mailbox);
    event_add(mailbox->wake, NULL);
    return mailbox;
}

void mailbox_destroy(struct mailbox *mailbox)
{
    if (!mailbox)
        return;
    LIST_DRAIN (mail, &mailbox->mail, struct mail, link) {
        list_remove(&mail->link);
        pb_free(mail->message);
        free(mail);
    }
    event_free(mailbox->wake);
    event_base_free(mailbox->base);
    close(mailbox->wake_fd);
    pthread_mutex_destroy(&mailbox->lock);
    free(mailbox);
}

struct event_base *mailbox_base(const struct mailbox *mailbox)
{
    return mailbox->base;
}

void mailbox_send(struct mailbox *mailbox, int kind, const void *message)
{
    struct mail *mail = NEW(struct mail, .kind = kind, .message = pb_clone(message, NULL));
    pthread_mutex_lock(&mailbox->lock);
    list_append(&mailbox->mail, &mail->link);
    pthread_mutex_unlock(&mailbox->lock);
    eventfd_write(mailbox->wake_fd, 1);
}
