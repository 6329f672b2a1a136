/* cmocka, after the headers that it needs. Include it last: its fail() gives way to the library's. */
#ifndef EBM_TESTS_UNIT_H
#define EBM_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#pragma push_macro("fail")
#undef fail
#include <cmocka.h>
#undef fail
#pragma pop_macro("fail")

#define TEST(name) static void name(void **state __attribute__((unused)))

#endif
