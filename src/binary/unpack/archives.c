/* Reads archives, and the rarer compressed files, through libarchive. */
#include "binary/unpack/unpacker.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <locale.h>

#include "base/library.h"

/* clang-format off */
#define LIBARCHIVE_FUNCTIONS(X) \
    X(archive_entry_filetype) X(archive_entry_is_data_encrypted) X(archive_entry_pathname) X(archive_entry_size) \
    X(archive_errno) X(archive_error_string) X(archive_filter_bytes) X(archive_filter_code) X(archive_format) \
    X(archive_read_data) X(archive_read_free) X(archive_read_has_encrypted_entries) X(archive_read_header_position) \
    X(archive_read_new) X(archive_read_next_header) X(archive_read_open) X(archive_read_open_memory) \
    X(archive_read_support_filter_bzip2) X(archive_read_support_filter_compress) X(archive_read_support_filter_gzip) \
    X(archive_read_support_filter_lz4) X(archive_read_support_filter_lzip) X(archive_read_support_filter_lzma) \
    X(archive_read_support_filter_rpm) X(archive_read_support_filter_xz) X(archive_read_support_filter_zstd) \
    X(archive_read_support_format_7zip) X(archive_read_support_format_ar) X(archive_read_support_format_cab) \
    X(archive_read_support_format_cpio) X(archive_read_support_format_iso9660) X(archive_read_support_format_lha) \
    X(archive_read_support_format_rar) X(archive_read_support_format_rar5) X(archive_read_support_format_raw) \
    X(archive_read_support_format_tar) X(archive_read_support_format_warc) X(archive_read_support_format_xar) \
    X(archive_read_support_format_zip)
/* clang-format on */

static struct { LIBARCHIVE_FUNCTIONS(LIBRARY_POINTER) } libarchive;

typedef int (*const archive_ability)(struct archive *);

static archive_ability *const filters[] = {
    &libarchive.archive_read_support_filter_gzip,     &libarchive.archive_read_support_filter_bzip2,
    &libarchive.archive_read_support_filter_xz,       &libarchive.archive_read_support_filter_lzma,
    &libarchive.archive_read_support_filter_lzip,     &libarchive.archive_read_support_filter_zstd,
    &libarchive.archive_read_support_filter_lz4,      &libarchive.archive_read_support_filter_rpm,
    &libarchive.archive_read_support_filter_compress,
};

/* mtree is left out, as it reads the files that it names. Each is given only the files that have its magic, or it
 * would claim one that merely holds such an archive. */
static const struct {
    size_t offset;
    const char *magic;
    size_t size;
    archive_ability *add;
} formats[] = {
    {0, MAGIC(""), &libarchive.archive_read_support_format_tar},
    {0, MAGIC(""), &libarchive.archive_read_support_format_raw},
    {0, MAGIC("PK"), &libarchive.archive_read_support_format_zip},
    {0, MAGIC("0707"), &libarchive.archive_read_support_format_cpio},
    {0, MAGIC("\xc7\x71"), &libarchive.archive_read_support_format_cpio},
    {0, MAGIC("\xed\xab"), &libarchive.archive_read_support_format_cpio},
    {0, MAGIC("!<arch>"), &libarchive.archive_read_support_format_ar},
    {0, MAGIC("7z"), &libarchive.archive_read_support_format_7zip},
    {0, MAGIC("Rar!\x1a\x07\0"), &libarchive.archive_read_support_format_rar},
    {0, MAGIC("Rar!\x1a\x07\1"), &libarchive.archive_read_support_format_rar5},
    {0, MAGIC("MSCF"), &libarchive.archive_read_support_format_cab},
    {0, MAGIC("xar!"), &libarchive.archive_read_support_format_xar},
    {0, MAGIC("WARC"), &libarchive.archive_read_support_format_warc},
    {2, MAGIC("-lh"), &libarchive.archive_read_support_format_lha},
    {32769, MAGIC("CD001"), &libarchive.archive_read_support_format_iso9660},
};

typedef struct {
    struct archive *source;
    locale_t utf8; /* or 0 */
    struct archive_entry *entry;
    /* Where the input is a stream that ebm decompresses. */
    const member_source *stream;
    uint8_t *room;
    ebm_status status;
    ebm_error cause;
} archive_reading;

/* The decompressors' lack of memory reaches libarchive as damage, so errno is asked too. A size in a damaged header
 * fails an allocation as well, so that is believed only if memory is short. */
static ebm_status fail_archive(const archive_reading *job, ebm_error *error) {
    if (job->status != EBM_OK) return fail(error, job->status, "%s", job->cause.message);
    if (errno == ENOMEM || libarchive.archive_errno(job->source) == ENOMEM) {
        TRY(check_headroom(error));
        return fail(error, EBM_BAD_INPUT, "is damaged, or needs more memory than there is");
    }
    const char *detail = libarchive.archive_error_string(job->source);
    if (!detail || !*detail) return fail(error, EBM_BAD_INPUT, "is cut short or damaged");
    if (strcasestr(detail, "encrypt")) return fail(error, EBM_BAD_INPUT, "is encrypted; unpack it with its password");
    return fail(error, EBM_BAD_INPUT, "is cut short or damaged (%.*s)", (int)strcspn(detail, "\n"), detail);
}

/* Where libarchive was built without a decompressor it warns, and would run a program. So each is tried elsewhere. */
static ebm_status add_filter(struct archive *source, archive_ability *filter, ebm_error *error) {
    struct archive *trial = libarchive.archive_read_new();
    int result = trial ? (*filter)(trial) : ARCHIVE_FATAL;
    libarchive.archive_read_free(trial);
    if (result == ARCHIVE_OK) result = (*filter)(source);
    return result == ARCHIVE_FATAL ? fail_memory(error) : EBM_OK;
}

/* libarchive reports a large allocation that fails, but a small one ends the process. So it is given room to spare. */
static ebm_status begin_reading(archive_reading *job, reader file, ebm_error *error) {
    static lazy_library lazy = {"libarchive.so.13", LIBARCHIVE_FUNCTIONS(LIBRARY_NAME), &libarchive, false};
    TRY(check_headroom(error));
    TRY(library_load(&lazy, EBM_IO_ERROR, error));
    job->source = libarchive.archive_read_new();
    if (!job->source) return fail_memory(error);
    for (size_t i = 0; !job->stream && i < COUNT_OF(filters); i++) TRY(add_filter(job->source, filters[i], error));
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if ((!formats[i].size || has_magic(bytes_from(file, formats[i].offset), formats[i].magic, formats[i].size)) &&
            (*formats[i].add)(job->source) == ARCHIVE_FATAL)
            return fail_memory(error);
    errno = 0;
    job->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (!job->utf8 && errno == ENOMEM) return fail_memory(error);
    errno = 0;
    return EBM_OK;
}

static ebm_status open_file(archive_reading *job, reader file, ebm_error *error) {
    TRY(begin_reading(job, file, error));
    return libarchive.archive_read_open_memory(job->source, file.bytes, file.size) == ARCHIVE_OK
               ? EBM_OK
               : fail_archive(job, error);
}

static void end_reading(archive_reading *job) {
    if (job->source) libarchive.archive_read_free(job->source);
    if (job->utf8) freelocale(job->utf8);
    free(job->room);
}

static bool is_in_format(const archive_reading *job, int format) {
    return (libarchive.archive_format(job->source) & ARCHIVE_FORMAT_BASE_MASK) == format;
}

static bool is_compressed(const archive_reading *job) {
    return job->stream || libarchive.archive_filter_code(job->source, 0) != ARCHIVE_FILTER_NONE;
}

static ebm_status read_entry(void *source, uint8_t *room, size_t *size, ebm_error *error) {
    const archive_reading *job = source;
    if (libarchive.archive_entry_is_data_encrypted(job->entry))
        return fail(error, EBM_BAD_INPUT, "is encrypted; unpack it with its password");
    errno = 0;
    la_ssize_t count = libarchive.archive_read_data(job->source, room, *size);
    if (count < 0) return fail_archive(job, error);
    *size = (size_t)count;
    return EBM_OK;
}

/* libarchive gives names in the thread's locale, and none if that cannot spell them. The name is NULL at the end. */
static ebm_status next_entry(archive_reading *job, const char **name, ebm_error *error) {
    TRY(check_headroom(error));
    locale_t own = uselocale(job->utf8);
    errno = 0;
    int result = libarchive.archive_read_next_header(job->source, &job->entry);
    *name = result == ARCHIVE_OK || result == ARCHIVE_WARN ? libarchive.archive_entry_pathname(job->entry) : NULL;
    uselocale(own);
    if (result == ARCHIVE_EOF && job->status == EBM_OK) return EBM_OK;
    if ((result != ARCHIVE_OK && result != ARCHIVE_WARN) || (!*name && errno == ENOMEM))
        return fail_archive(job, error);
    while (*name && (**name == '/' || strncmp(*name, "./", 2) == 0)) ++*name;
    if (!*name || !**name) *name = "?";
    if (!is_in_format(job, ARCHIVE_FORMAT_RAW)) return EBM_OK;
    *name = "";
    return is_compressed(job) && !job->stream
               ? EBM_OK
               : fail(error, EBM_BAD_INPUT, "is damaged, or packed in a way that libarchive cannot read");
}

static ebm_status visit_entries(unpacking *walk, archive_reading *job, ebm_error *error) {
    for (const char *name = "?"; *name;) {
        TRY(next_entry(job, &name, error));
        if (!name) break;
        /* A header may be far larger than its member. Where the reader seeks, positions say nothing of that. */
        int64_t header_size =
            libarchive.archive_filter_bytes(job->source, 0) - libarchive.archive_read_header_position(job->source);
        bool is_in_order = is_compressed(job) || is_in_format(job, ARCHIVE_FORMAT_TAR);
        TRY(budget_count(walk->budget, is_in_order ? (uint64_t)MAX(header_size, 0) : 0, error));
        /* Only in these is each member packed by itself. */
        bool is_alone = is_in_format(job, ARCHIVE_FORMAT_ZIP) || is_in_format(job, ARCHIVE_FORMAT_ISO9660);
        bool can_skip = is_alone || (is_in_format(job, ARCHIVE_FORMAT_TAR) && !is_compressed(job));
        member_source member = {read_entry, job,      (uint64_t)libarchive.archive_entry_size(job->entry),
                                !can_skip,  is_alone, NULL};
        /* An ar archive may leave the type out. */
        mode_t type = libarchive.archive_entry_filetype(job->entry);
        if (type != AE_IFDIR || member.stated_size)
            TRY(member_offer(walk, !type || type == AE_IFREG ? name : NULL, &member, error));
    }
    return EBM_OK;
}

static ebm_status visit_archive(unpacking *walk, reader file, ebm_error *error) {
    archive_reading job = {0};
    ebm_status status = open_file(&job, file, error);
    if (status == EBM_OK) {
        status = visit_entries(walk, &job, error);
        walk->used = (size_t)MAX(libarchive.archive_filter_bytes(job.source, -1), 0);
    }
    end_reading(&job);
    return status;
}

static la_ssize_t feed_archive(struct archive *source, void *user, const void **bytes) {
    (void)source;
    archive_reading *job = user;
    size_t size = HEAD_SIZE;
    *bytes = job->room;
    job->status = job->stream->read(job->stream->source, job->room, &size, &job->cause);
    return job->status == EBM_OK ? (la_ssize_t)size : ARCHIVE_FATAL;
}

ebm_status visit_tar_stream(unpacking *walk, const member_source *stream, ebm_error *error) {
    archive_reading job = {.stream = stream, .room = malloc(HEAD_SIZE)};
    ebm_status status = job.room ? begin_reading(&job, (reader){0}, error) : fail_memory(error);
    if (status == EBM_OK && libarchive.archive_read_open(job.source, &job, NULL, feed_archive, NULL) != ARCHIVE_OK)
        status = fail_archive(&job, error);
    if (status == EBM_OK) status = visit_entries(walk, &job, error);
    end_reading(&job);
    return status;
}

/* If memory is short or libarchive is missing it says yes, and the visit reports the cause. */
static bool archive_opens(reader file) {
    archive_reading job = {0};
    const char *name = NULL;
    ebm_status status = open_file(&job, file, NULL);
    bool is_real = false;
    /* libarchive crashes if it is asked about encryption after it has failed to open a file. */
    if (status == EBM_OK) {
        status = next_entry(&job, &name, NULL);
        is_real = status == EBM_OK ? name != NULL : libarchive.archive_read_has_encrypted_entries(job.source) > 0;
    }
    end_reading(&job);
    return is_real || status == EBM_NO_MEMORY || status == EBM_IO_ERROR;
}

const unpacker archive_unpacker = {.visit = visit_archive, .opens = archive_opens};
