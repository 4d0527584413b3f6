/* The numbers of MLPD, the format of Mono's log profiler. See docs/internals/log-format.md. */
#pragma once

#define MLPD_FILE_MAGIC 0x4d505a01
#define MLPD_BUFFER_MAGIC 0x4d504c01
#define MLPD_MAJOR 3
#define MLPD_MINOR 0
#define MLPD_DATA_VERSION 17
#define MLPD_OLDEST_DATA_VERSION 13
#define MLPD_BUFFER_HEADER_BYTES 48
#define MLPD_MAX_SMALL_BYTES 8000 /* in Mono, a larger object is never young */
#define MLPD_WRITER "allocbpf"    /* opens the header's arguments */

#define MLPD_FIRST_VERSION_WITH_VTABLES 15

/* Each codec has the numbers of its own records. */
#define MLPD_ROOT_REGION 0x46 /* carries our extension records */
#define MLPD_SYNC_POINT 0x0a
