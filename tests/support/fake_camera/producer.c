/* A GenTL producer that substitutes for a vendor's driver. It knows one camera, the fake one at
 * 127.0.0.1, and leaves the GigE Vision protocol to libaravis. Names and numbers are GenTL 1.5's. */
#include <arpa/inet.h>
#include <arv.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

typedef void *Handle;
typedef int32_t Status;
enum { OK, NOT_IMPLEMENTED = -1003, ACCESS_DENIED = -1005, IO = -1010, TIMEOUT = -1011,
       INVALID_PARAMETER = -1009, NOT_AVAILABLE = -1014, BUFFER_TOO_SMALL = -1016 };
enum { STRING = 1, INT32 = 5, UINT32 = 6, UINT64 = 8, POINTER = 10, BOOL8 = 11, SIZE = 12 };
enum { XML_URL = 0x200, PRODUCER_MARK = 0xA000 }; /* camera registers */

typedef struct { ArvBuffer *arv; void *memory, *user; size_t size; int queued; } Buffer;
typedef struct { ArvDevice *arv; ArvStream *stream; Buffer buffers[16]; size_t count; } Device;

/* A device's handle also serves for its remote port, its stream and its event. */
static char system_module, interface_module;
static char discovery[256]; /* the camera's last response: a header, then its first registers */
static int present;
#define IS_DEVICE(handle) ((handle) != &system_module && (handle) != &interface_module)

static Status write_info(int32_t *type, void *out, size_t *size, int32_t value_type,
                         const void *value, size_t n) {
  if (type) *type = value_type;
  if (out && *size < n) return BUFFER_TOO_SMALL;
  if (out) memcpy(out, value, n);
  *size = n;
  return OK;
}
#define INFO int32_t command, int32_t *type, void *out, size_t *size
#define TEXT(text) write_info(type, out, size, STRING, text, strlen(text) + 1)
#define VALUE(value_type, c_type, value) \
  write_info(type, out, size, value_type, &(c_type){value}, sizeof(c_type))
#define NAME(text) write_info(NULL, out, size, STRING, text, strlen(text) + 1)

/* On request, reject the info commands that some vendors' producers reject. */
static int has_sparse_info(void) { return g_getenv("FAKE_PRODUCER_SPARSE_INFO") != NULL; }

#define NO_OP(function) Status function() { return OK; }
NO_OP(GCInitLib) NO_OP(GCCloseLib) NO_OP(TLClose) NO_OP(IFClose)
NO_OP(GCUnregisterEvent) NO_OP(EventFlush) NO_OP(EventKill)
#define UNIMPLEMENTED(function) Status function() { return NOT_IMPLEMENTED; }
UNIMPLEMENTED(GCGetPortURL) UNIMPLEMENTED(GCReadPortStacked) UNIMPLEMENTED(GCWritePortStacked)
UNIMPLEMENTED(EventGetDataInfo) UNIMPLEMENTED(DSAllocAndAnnounceBuffer)
UNIMPLEMENTED(DSGetBufferChunkData) UNIMPLEMENTED(DSGetNumBufferParts)
UNIMPLEMENTED(DSGetBufferPartInfo) UNIMPLEMENTED(DSAnnounceCompositeBuffer)
UNIMPLEMENTED(DSGetBufferInfoStacked) UNIMPLEMENTED(DSGetBufferPartInfoStacked)
UNIMPLEMENTED(DSGetNumFlows) UNIMPLEMENTED(DSGetFlowInfo) UNIMPLEMENTED(DSGetNumBufferSegments)
UNIMPLEMENTED(DSGetBufferSegmentInfo) UNIMPLEMENTED(DSGetBufferID)

/* System and interface */

Status GCGetLastError(Status *code, char *out, size_t *size) { *code = OK; return NAME("failed"); }
Status GCGetInfo(INFO) {
  if (command < 8) return TEXT(command == 4 ? "GEV" : "fake");
  return command == 8 ? VALUE(INT32, int32_t, 0) : VALUE(UINT32, uint32_t, command == 9 ? 1 : 5);
}
Status TLOpen(Handle *opened) { *opened = &system_module; return OK; }
Status TLGetInfo(Handle h, INFO) { return GCGetInfo(command, type, out, size); }
Status TLUpdateInterfaceList(Handle h, uint8_t *changed) { if (changed) *changed = 0; return OK; }
Status TLGetNumInterfaces(Handle h, uint32_t *count) { *count = 1; return OK; }
Status TLGetInterfaceID(Handle h, uint32_t i, char *out, size_t *size) { return NAME("lo"); }
Status IFGetInfo(Handle h, INFO) { return TEXT(command == 2 ? "GEV" : "lo"); }
Status TLGetInterfaceInfo(Handle h, char *id, INFO) { return IFGetInfo(h, command, type, out, size); }
Status TLOpenInterface(Handle h, char *id, Handle *opened) { *opened = &interface_module; return OK; }
Status IFGetParentTL(Handle h, Handle *parent) { *parent = &system_module; return OK; }

Status IFUpdateDeviceList(Handle h, uint8_t *changed, uint64_t timeout_ms) {
  struct sockaddr_in camera = {AF_INET, htons(3956), {htonl(INADDR_LOOPBACK)}};
  struct pollfd response = {socket(AF_INET, SOCK_DGRAM, 0), POLLIN};
  sendto(response.fd, "\x42\x01\x00\x02\x00\x00\xff\xff", 8, 0, (void *)&camera, sizeof camera);
  present = poll(&response, 1, timeout_ms) > 0 &&
            recv(response.fd, discovery, sizeof discovery, 0) > 0;
  close(response.fd);
  if (changed) *changed = 1;
  return OK;
}
Status IFGetNumDevices(Handle h, uint32_t *count) { *count = present; return OK; }
Status IFGetDeviceID(Handle h, uint32_t i, char *out, size_t *size) { return NAME("camera"); }

/* Device */

Status DevGetInfo(Handle h, INFO) {
  const char *registers = discovery + 8;
  if (has_sparse_info() && (command == 3 || command == 7)) return NOT_IMPLEMENTED;
  switch (command) {
    case 1: return TEXT(registers + 0x48); /* vendor */
    case 2: return TEXT(registers + 0x68); /* model */
    case 3: return TEXT("GEV");
    case 5: return VALUE(INT32, int32_t, 1); /* access status */
    case 7: return TEXT(registers + 0xD8); /* serial number */
    default: return command > 8 ? NOT_IMPLEMENTED : TEXT("camera");
  }
}
Status IFGetDeviceInfo(Handle h, char *id, INFO) { return DevGetInfo(h, command, type, out, size); }

Status IFOpenDevice(Handle h, char *id, int32_t flags, Device **opened) {
  g_autoptr(GInetAddress) loopback = g_inet_address_new_loopback(G_SOCKET_FAMILY_IPV4);
  g_autoptr(ArvDevice) arv = arv_gv_device_new(loopback, loopback, NULL);
  if (!arv) return IO;
  if (!arv_gv_device_is_controller(ARV_GV_DEVICE(arv))) return ACCESS_DENIED;
  arv_gv_device_set_packet_size_adjustment(ARV_GV_DEVICE(arv), ARV_GV_PACKET_SIZE_ADJUSTMENT_NEVER);
  arv_device_write_register(arv, PRODUCER_MARK, 1, NULL);
  *opened = g_new0(Device, 1);
  (*opened)->arv = g_steal_pointer(&arv);
  return OK;
}
Status DevClose(Device *device) { g_clear_object(&device->arv); return OK; }
Status DevGetPort(Device *device, Handle *port) { *port = device; return OK; }
Status DevGetParentIF(Handle h, Handle *parent) { *parent = &interface_module; return OK; }
Status DevGetNumDataStreams(Handle h, uint32_t *count) { *count = 1; return OK; }
Status DevGetDataStreamID(Handle h, uint32_t i, char *out, size_t *size) { return NAME("stream"); }
Status DevOpenDataStream(Device *device, char *id, Handle *opened) { *opened = device; return OK; }

/* Ports */

Status GCGetPortInfo(Handle h, INFO) {
  if (command < 5 || command > 10) return TEXT("Device");
  return VALUE(BOOL8, uint8_t, command >= 6 && command <= 8); /* big-endian, readable, writable */
}
Status GCGetNumPortURLs(Handle h, uint32_t *count) { *count = IS_DEVICE(h); return OK; }
Status GCGetPortURLInfo(Device *device, uint32_t i, INFO) {
  char url[512];
  if (command != 0) return NOT_AVAILABLE;
  return arv_device_read_memory(device->arv, XML_URL, sizeof url, url, NULL) ? TEXT(url) : IO;
}
Status GCReadPort(Device *device, uint64_t address, void *out, size_t *size) {
  size_t whole_words = (*size + 3) / 4 * 4;
  g_autofree char *data = g_malloc(whole_words);
  if (!arv_device_read_memory(device->arv, address, whole_words, data, NULL)) return IO;
  memcpy(out, data, *size);
  return OK;
}
Status GCWritePort(Device *device, uint64_t address, void *data, size_t *size) {
  return arv_device_write_memory(device->arv, address, *size, data, NULL) ? OK : IO;
}

/* Stream */

Status DSGetParentDev(Device *device, Handle *parent) { *parent = device; return OK; }
Status DSGetInfo(Device *device, INFO) {
  if (has_sparse_info() && (command == 9 || command == 12)) return INVALID_PARAMETER;
  switch (command) {
    case 0: case 10: return TEXT("stream");
    case 3: return VALUE(SIZE, size_t, device->count);
    case 8: return VALUE(BOOL8, uint8_t, device->stream != NULL); /* grabbing */
    case 9: return VALUE(BOOL8, uint8_t, 0); /* defines the payload size */
    case 12: case 13: return VALUE(SIZE, size_t, 1); /* fewest buffers, alignment */
    default: return NOT_IMPLEMENTED;
  }
}
Status DSAnnounceBuffer(Device *device, void *memory, size_t size, void *user, Buffer **announced) {
  if (device->count == G_N_ELEMENTS(device->buffers)) return NOT_AVAILABLE;
  Buffer *buffer = *announced = &device->buffers[device->count++];
  *buffer = (Buffer){arv_buffer_new_full(size, memory, buffer, NULL), memory, user, size};
  return OK;
}
Status DSRevokeBuffer(Device *device, Buffer *buffer, void **memory, void **user) {
  if (memory) *memory = buffer->memory;
  if (user) *user = buffer->user;
  g_clear_object(&buffer->arv);
  device->count--;
  return OK;
}
Status DSQueueBuffer(Device *device, Buffer *buffer) {
  buffer->queued = 1;
  if (device->stream) arv_stream_push_buffer(device->stream, g_object_ref(buffer->arv));
  return OK;
}
Status DSFlushQueue(Device *device) {
  for (size_t i = 0; i < device->count; i++) device->buffers[i].queued = 0;
  return OK;
}
Status DSStartAcquisition(Device *device) {
  if (!(device->stream = arv_device_create_stream(device->arv, NULL, NULL, NULL))) return IO;
  g_object_set(device->stream, "socket-buffer", 0, "socket-buffer-size", 16 << 20, NULL);
  for (size_t i = 0; i < device->count; i++)
    if (device->buffers[i].queued) DSQueueBuffer(device, &device->buffers[i]);
  return OK;
}
Status DSStopAcquisition(Device *device) { g_clear_object(&device->stream); return OK; }
Status DSClose(Device *device) { return DSStopAcquisition(device); }
Status DSGetBufferInfo(Device *device, Buffer *buffer, INFO) {
  switch (command) {
    case 0: return VALUE(POINTER, Handle, buffer->memory);
    case 1: case 9: return VALUE(SIZE, size_t, buffer->size);
    case 2: return VALUE(POINTER, Handle, buffer->user);
    case 7: return VALUE(BOOL8, uint8_t, arv_buffer_get_status(buffer->arv) != 0); /* incomplete */
    case 19: return VALUE(SIZE, size_t, 1); /* the payload is an image */
    default: return NOT_IMPLEMENTED;
  }
}

/* The new-buffer event, which is where the driver crashes or hangs on request */

static int consume_failure_flag(const char *failure) {
  g_autofree char *file =
      g_build_filename(g_getenv("FAKE_PRODUCER_FAILURE_DIRECTORY"), failure, NULL);
  return unlink(file) == 0;
}
Status GCRegisterEvent(Handle h, int32_t event, Handle *registered) {
  *registered = h;
  return event == 1 ? OK : NOT_IMPLEMENTED;
}
Status EventGetInfo(Handle h, INFO) {
  if (command == 0) return VALUE(INT32, int32_t, 1);
  if (command == 2) return VALUE(UINT64, uint64_t, 0);
  return VALUE(SIZE, size_t, command == 1 ? 0 : 2 * sizeof(Handle));
}
Status EventGetData(Device *device, Handle *out, size_t *size, uint64_t timeout_ms) {
  if (consume_failure_flag("crash")) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    raise(SIGSEGV);
  }
  if (consume_failure_flag("hang")) for (;;) pause();
  g_autoptr(ArvBuffer) filled = arv_stream_timeout_pop_buffer(device->stream, timeout_ms * 1000);
  if (!filled) return TIMEOUT;
  Buffer *buffer = out[0] = (Buffer *)arv_buffer_get_user_data(filled);
  buffer->queued = 0;
  out[1] = buffer->user;
  *size = 2 * sizeof(Handle);
  return OK;
}
