/* ebm: names the functions of stripped binaries by finding them in known code. */
#ifndef EBM_H
#define EBM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EBM_API __attribute__((visibility("default")))

typedef enum {
    EBM_OK = 0,
    EBM_BAD_INPUT,    /* a file is damaged, or of a kind that ebm does not read */
    EBM_BAD_ARGUMENT, /* the caller asked for something that makes no sense */
    EBM_TOO_LARGE,    /* an input is past a stated limit */
    EBM_NO_MEMORY,
    EBM_IO_ERROR,
} ebm_status;

/* One line that names the file and the cause. */
typedef struct {
    char message[1024];
} ebm_error;

/* How long work reports to its caller. Either callback may be NULL. Calls never overlap. */
typedef struct {
    void (*progress)(void *user, const char *stage, uint64_t done, uint64_t total);
    void (*notice)(void *user, const char *message); /* something was skipped, and why */
    void *user;
} ebm_observer;

#ifdef __cplusplus
}
#endif

#endif
