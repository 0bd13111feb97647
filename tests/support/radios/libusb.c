/* Stands in for libusb, under a real librtlsdr. The devices are the Dongle's, in dongle.py.
 *
 * A request is a line of text on loopback TCP. A reply is a 32-bit result, followed by that many
 * bytes if the request reads data. Bulk transfers have a connection of their own.
 */
#include <arpa/inet.h>
#include <libusb-1.0/libusb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MAX_DEVICES = 16, MAX_TRANSFERS = 1024, LINE = 1024, POLL_MS = 20, CLOSED = -1 };

struct libusb_device {
    libusb_context *context;
    int index;
};

struct libusb_context {
    libusb_device devices[MAX_DEVICES];
    libusb_device_handle *opened;
};

struct libusb_device_handle {
    libusb_device *device;
    pthread_mutex_t asking;
    int control, bulk;
    struct libusb_transfer *pending[MAX_TRANSFERS]; /* Oldest first. */
    int pending_count, memory_bytes;
};

/* The link to the Dongle. */

static int connect_to_dongle(void) {
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(atoi(getenv("DONGLE_PORT"))),
        .sin_addr = {htonl(INADDR_LOOPBACK)},
    };
    int link = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), on = 1;
    setsockopt(link, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    connect(link, (struct sockaddr *)&address, sizeof address);
    return link;
}

static void send_line(int link, const char *line) { send(link, line, strlen(line), MSG_NOSIGNAL); }

static int receive_reply(int link, unsigned char *data) {
    int32_t result;
    if (recv(link, &result, sizeof result, MSG_WAITALL) != sizeof result)
        return LIBUSB_ERROR_NO_DEVICE;
    if (data && result > 0 && recv(link, data, result, MSG_WAITALL) != result)
        return LIBUSB_ERROR_NO_DEVICE;
    return result;
}

static int ask(libusb_device_handle *handle, const char *line, unsigned char *data) {
    pthread_mutex_lock(&handle->asking);
    send_line(handle->control, line);
    int result = receive_reply(handle->control, data);
    pthread_mutex_unlock(&handle->asking);
    return result;
}

/* Finding and opening devices. */

int libusb_init(libusb_context **context) {
    *context = calloc(1, sizeof **context);
    return 0;
}

void libusb_exit(libusb_context *context) { free(context); }

ssize_t libusb_get_device_list(libusb_context *context, libusb_device ***list) {
    int link = connect_to_dongle();
    send_line(link, "count\n");
    int count = receive_reply(link, NULL);
    close(link);
    *list = calloc(MAX_DEVICES + 1, sizeof **list);
    for (int index = 0; index < count; index++) {
        context->devices[index] = (libusb_device){context, index};
        (*list)[index] = &context->devices[index];
    }
    return count;
}

void libusb_free_device_list(libusb_device **list, int unreference) { free(list); }

int libusb_get_device_descriptor(libusb_device *device, struct libusb_device_descriptor *out) {
    *out = (struct libusb_device_descriptor){
        .idVendor = 0x0bda, .idProduct = 0x2838,
        .iManufacturer = 1, .iProduct = 2, .iSerialNumber = 3,
    };
    return 0;
}

int libusb_open(libusb_device *device, libusb_device_handle **out) {
    libusb_device_handle *handle = calloc(1, sizeof *handle);
    handle->device = device;
    handle->control = connect_to_dongle();
    handle->bulk = CLOSED;
    pthread_mutex_init(&handle->asking, NULL);
    char line[LINE];
    sprintf(line, "open %d\n", device->index);
    int result = ask(handle, line, NULL);
    if (result < 0)
        libusb_close(handle);
    else
        *out = device->context->opened = handle;
    return result;
}

void libusb_close(libusb_device_handle *handle) {
    close(handle->control);
    if (handle->bulk != CLOSED) close(handle->bulk);
    free(handle);
}

libusb_device *libusb_get_device(libusb_device_handle *handle) { return handle->device; }

int libusb_get_string_descriptor_ascii(libusb_device_handle *handle, uint8_t number,
                                       unsigned char *text, int size) {
    char line[LINE];
    sprintf(line, "string %d\n", number);
    int length = ask(handle, line, text);
    if (length >= 0) text[length] = 0;
    return length;
}

#define ON_INTERFACE(function, request) \
    int function(libusb_device_handle *handle, int interface) { return ask(handle, request "\n", NULL); }

ON_INTERFACE(libusb_kernel_driver_active, "has_kernel_driver")
ON_INTERFACE(libusb_detach_kernel_driver, "detach")
ON_INTERFACE(libusb_attach_kernel_driver, "attach")
ON_INTERFACE(libusb_claim_interface, "claim")
ON_INTERFACE(libusb_release_interface, "release")

int libusb_reset_device(libusb_device_handle *handle) { return ask(handle, "reset\n", NULL); }

/* Registers. */

int libusb_control_transfer(libusb_device_handle *handle, uint8_t type, uint8_t request,
                            uint16_t value, uint16_t index, unsigned char *data, uint16_t length,
                            unsigned timeout_ms) {
    char line[LINE];
    if (type & LIBUSB_ENDPOINT_IN) {
        sprintf(line, "read %d %d %d\n", index, value, length);
        return ask(handle, line, data);
    }
    char *end = line + sprintf(line, "write %d %d", index, value);
    for (int n = 0; n < length; n++) end += sprintf(end, " %d", data[n]);
    strcpy(end, "\n");
    return ask(handle, line, NULL);
}

/* Samples. Only the thread that handles events submits and cancels, as in librtlsdr. */

unsigned char *libusb_dev_mem_alloc(libusb_device_handle *handle, size_t size) {
    return calloc(1, size);
}

int libusb_dev_mem_free(libusb_device_handle *handle, unsigned char *memory, size_t size) {
    free(memory);
    return 0;
}

struct libusb_transfer *libusb_alloc_transfer(int packets) {
    return calloc(1, sizeof(struct libusb_transfer));
}

void libusb_free_transfer(struct libusb_transfer *transfer) { free(transfer); }

/* The time goes along, so that the Dongle can tell when it had nowhere to put its samples. */
static void ask_for_samples(libusb_device_handle *handle, int length) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    char line[LINE];
    sprintf(line, "submit %d %lld\n", length, now.tv_sec * 1000000000LL + now.tv_nsec);
    send_line(handle->bulk, line);
}

int libusb_bulk_transfer(libusb_device_handle *handle, unsigned char endpoint, unsigned char *data,
                         int length, int *received, unsigned timeout_ms) {
    if (handle->bulk == CLOSED) handle->bulk = connect_to_dongle();
    ask_for_samples(handle, length);
    *received = receive_reply(handle->bulk, data);
    return *received < 0 ? *received : 0;
}

int libusb_submit_transfer(struct libusb_transfer *transfer) {
    libusb_device_handle *handle = transfer->dev_handle;
    if (handle->bulk == CLOSED) {
        handle->bulk = connect_to_dongle();
        handle->memory_bytes = ask(handle, "memory\n", NULL);
    }
    int queued = handle->pending_count + 1;
    if (queued > MAX_TRANSFERS || queued * transfer->length > handle->memory_bytes)
        return LIBUSB_ERROR_NO_MEM;
    ask_for_samples(handle, transfer->length);
    handle->pending[handle->pending_count++] = transfer;
    return 0;
}

static void finish(libusb_device_handle *handle, int place, enum libusb_transfer_status status) {
    struct libusb_transfer *transfer = handle->pending[place];
    handle->pending_count--;
    for (int n = place; n < handle->pending_count; n++) handle->pending[n] = handle->pending[n + 1];
    transfer->status = status;
    transfer->callback(transfer);
}

/* librtlsdr cancels all of its transfers together, so the first one ends the stream. */
int libusb_cancel_transfer(struct libusb_transfer *transfer) {
    libusb_device_handle *handle = transfer->dev_handle;
    for (int place = 0; handle && place < handle->pending_count; place++) {
        if (handle->pending[place] != transfer) continue;
        if (handle->bulk != CLOSED) close(handle->bulk);
        handle->bulk = CLOSED;
        finish(handle, place, LIBUSB_TRANSFER_CANCELLED);
        return 0;
    }
    return LIBUSB_ERROR_NOT_FOUND;
}

int libusb_handle_events_timeout_completed(libusb_context *context, struct timeval *timeout,
                                           int *completed) {
    libusb_device_handle *handle = context->opened;
    struct pollfd bulk = {handle->bulk, POLLIN};
    int wait_ms = timeout->tv_sec || timeout->tv_usec ? POLL_MS : 0;
    if (poll(&bulk, 1, wait_ms) <= 0 || !handle->pending_count) return 0;
    struct libusb_transfer *oldest = handle->pending[0];
    oldest->actual_length = receive_reply(handle->bulk, oldest->buffer);
    finish(handle, 0, oldest->actual_length < 0 ? LIBUSB_TRANSFER_NO_DEVICE : LIBUSB_TRANSFER_COMPLETED);
    return 0;
}
