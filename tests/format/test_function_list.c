/* Lists of functions from nm, Ghidra and IDA. */
#include "sample.h"

#include <inttypes.h>

static void add_list(sample *subject, const char *path, const char *text) {
    sample_read(subject, path);
    sample_add(subject, PART_FUNCTION_LIST, "list", text, strlen(text));
}

TEST(nm_output_restores_the_names) {
    static const char *const cases[][3] = {
        {"x86_64.so.stripped", "x86_64.so", "twice"},      {"thumb.so.bare", "thumb.so", "twice"},
        {"riscv64.so.stripped", "riscv64.so", "twice"},    {"x86.dll.stripped", "x86.dll", "_twice"},
        {"arm64.dylib.stripped", "arm64.dylib", "_twice"}, {"board.bin", "board", "say"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        sample subject = {0};
        sample_read(&subject, cases[i][0]);
        assert_int_equal(input_attach(&subject.source, PART_FUNCTION_LIST, text_of("%s.nm", cases[i][1]), NULL),
                         EBM_OK);
        const image *loaded = sample_load(&subject);
        const char *listed = cases[i][2];
        assert_string_equal(start_at(loaded, listed_symbol(cases[i][1], listed).address)->name,
                            listed + (listed[0] == '_'));
        assert_null(start_named(loaded, "vectors"));
        sample_close(&subject);
    }
}

/* Puts the hexadecimal addresses of `greet` and `pick` for each % and &. */
static const char *fill_in(const char *pattern, uint64_t shift) {
    static char text[1024];
    size_t used = 0;
    for (; *pattern; pattern++) {
        if (*pattern != '%' && *pattern != '&') {
            text[used++] = *pattern;
            continue;
        }
        uint64_t address = listed_symbol("x86_64.so", *pattern == '%' ? "greet" : "pick").address + shift;
        used += (size_t)snprintf(text + used, sizeof text - used, "%08" PRIx64, address);
    }
    text[used] = 0;
    return text;
}

TEST(every_dialect_gives_the_analysts_name_and_drops_default_ones) {
    static const struct {
        const char *pattern, *name;
        uint64_t shift;
    } cases[] = {
        {"\"Name\",\"Location\",\"Function Signature\",\"Function Size\"\n\"welcome\",\"%\",\"int welcome(int a\\, int "
         "b)\",\"9\"\n"
         "\"FUN_&\",\"ram:&\",\"undefined FUN_&()\",\"9\"\n\"report\",\"EXTERNAL:00000001\",\"\",\"1\"\n",
         "welcome", 0x100000},
        {"Function name\tSegment\tStart\tLength\r\nsub_add\t.text\t%\t0000001A\r\nsub_&\t.text\t&\t00000040\r\n",
         "sub_add", 0},
        {"welcome\t.text\t%\t0000001A\t\tR\nnullsub_1\t.text\t&\t00000001\n", "welcome", 0},
        {"\xef\xbb\xbf"
         "Exported today\n\n address ; name\n0x% ; \"pair<a;\"\"b\"\">\"\n;\n&h;\n",
         "pair<a;\"b\">", 0},
        {"Name,Location,Type\nwelcome,%,Function\nloop,&,Instruction Label\n", "welcome", 0},
        {"\nprogram:\n% T welcome(int, char)\tfile.c:3\n         U report\n& r table\n", "welcome(int, char)", 0},
        {"% 00000010 T welcome@@VERSION_1\n", "welcome", 0},
        {"0x% face\n", "face", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        sample subject = {0};
        add_list(&subject, "x86_64.so.stripped", fill_in(cases[i].pattern, cases[i].shift));
        const image *loaded = sample_load(&subject);
        assert_string_equal(start_at(loaded, listed_symbol("x86_64.so", "greet").address)->name, cases[i].name);
        assert_null(start_at(loaded, listed_symbol("x86_64.so", "pick").address)->name);
        sample_close(&subject);
    }
}

TEST(an_even_address_does_not_turn_thumb_into_arm) {
    uint64_t greet = listed_symbol("thumb.so", "greet").address;
    sample subject = {0};
    add_list(&subject, "thumb.so.stripped", text_of("Name,Location\nwelcome,%" PRIx64 "\n", greet + 0x10000));
    assert_int_equal(start_named(sample_load(&subject), "welcome")->address, greet | 1);
    sample_close(&subject);
}

TEST(bad_lists_are_refused) {
    static const char *const cases[][2] = {
        {"Name,Location\nfirst,%\nsecond,4.01E+12\n", "line 3: \"4.01E+12\" is not a hexadecimal address"},
        {"Name,Location\n\"first,%\n", "line 2 has a quote"},
        {"% T first\nwhat is this\n", "line 2 is neither"},
        {"Name,Location\n", "lists no functions"},
        {"", "is empty"},
        {"77% T first\n", "only 0 of its 1 addresses"},
    };
    sample subject = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        add_list(&subject, "x86_64.so", fill_in(cases[i][0], 0));
        sample_refused(&subject, "list", cases[i][1]);
    }
    add_list(&subject, "x86_64.so", fill_in("% T first\n& T second\n", 2));
    sample_refused(&subject, "list", "another build");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nm_output_restores_the_names),
        cmocka_unit_test(every_dialect_gives_the_analysts_name_and_drops_default_ones),
        cmocka_unit_test(an_even_address_does_not_turn_thumb_into_arm),
        cmocka_unit_test(bad_lists_are_refused),
    };
    return cmocka_run_group_tests(tests, enter_fixtures, NULL);
}
