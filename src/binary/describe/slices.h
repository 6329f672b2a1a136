/* Rust's and Go's strings, which have a length and no terminator, and the constants that Rust builds from them. */
#pragma once

#include "base/map.h"
#include "binary/describe/program.h"
#include "binary/recover/trace.h"

typedef ARRAY(char) text;

/* Where a program's constants start. Each ends at the next one's start, if not before. */
typedef struct {
    bool are_used; /* the program holds Rust or Go; else `starts` is empty */
    map starts;    /* by address: the length of the string there, or 0 if nothing gives one */
} slice_index;

/* The most strings that one constant yields. */
enum { MAX_LISTED_SLICES = 16 };

typedef struct {
    size_t count;
    struct {
        const uint8_t *bytes; /* valid UTF-8 with no zero byte */
        size_t length;
    } items[MAX_LISTED_SLICES];
    bool is_location; /* the one string is the file name of a panic */
} string_slices;

/* Whether an image holds Rust or Go. */
bool slices_are_used(const image *loaded);
/* Needs the functions' traces. Running out of memory shows in `starts`. */
void slices_index(slice_index *out, const program *analysed);

/* One more than the small number that is passed or stored after an event's address, or 0. */
unsigned slices_beside(const program *analysed, const trace *traced, const event *happened);
/* The strings of the constant at an address: itself, a table's entries, a format's pieces or a panic's file name.
 * `beside` is as above. False if it is none of these, as a C string is not. */
bool slices_read(string_slices *out, const program *analysed, uint64_t address, unsigned beside);
/* The string at an address, given the place in data that points to it. False if it is none, or a C string. */
bool slices_read_pointed(string_slices *out, const program *analysed, uint64_t place, uint64_t address);
/* Writes one of a list's strings, terminated. False if memory ran out. */
bool slices_write(text *out, const string_slices *list, size_t index);

/* source_path.c: replaces a Rust file's path with the part that outlives versions and build folders. */
void source_path_trim(text *path);
