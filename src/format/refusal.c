/* Files that users bring by mistake, each with what to do instead. */
#include "format/container.h"

#include <string.h>

#define MAGIC(text) text, sizeof(text) - 1
#define COMPRESSED(tool) "is compressed with " tool "; decompress it first"
#define PACKED(kind) "is " kind "; unpack it first"

static const struct {
    size_t offset;
    const char *magic;
    size_t size;
    const char *refusal;
} known_formats[] = {
    {0, MAGIC("\x1f\x8b\x08"), COMPRESSED("gzip")},
    {0, MAGIC("\xfd\x37zXZ\0"), COMPRESSED("xz")},
    {0, MAGIC("\x28\xb5\x2f\xfd"), COMPRESSED("zstd")},
    {4, MAGIC("1AY&SY"), COMPRESSED("bzip2")},
    {0, MAGIC("\x04\x22\x4d\x18"), COMPRESSED("lz4")},
    {0, MAGIC("\x89LZO\0"), COMPRESSED("lzop")},
    {0, MAGIC("LZIP\1"), COMPRESSED("lzip")},
    {0, MAGIC("\x5d\0\0\x80\0"), COMPRESSED("lzma")},
    {0, MAGIC("PK\3\4"), PACKED("a compressed zip archive")},
    {0, MAGIC("7z\xbc\xaf\x27\x1c"), PACKED("a compressed 7-Zip archive")},
    {0, MAGIC("Rar!\x1a\x07"), PACKED("a compressed RAR archive")},
    {0, MAGIC("MSCF\0\0\0\0"), PACKED("a compressed cabinet")},
    {0, MAGIC("hsqs"), PACKED("a compressed SquashFS file system")},
    {0, MAGIC("sqsh"), PACKED("a compressed SquashFS file system")},
    {0, MAGIC("UBI#"), PACKED("a UBI volume")},
    {0, MAGIC("\xed\xab\xee\xdb"), PACKED("an RPM package")},
    {0, MAGIC("!<arch>\ndebian-binary"), PACKED("a Debian package")},
    {0, MAGIC("070701"), PACKED("a cpio archive")},
    {257, MAGIC("ustar"), PACKED("a tar archive")},
    {0, MAGIC("\0asm"), "is WebAssembly, an unsupported CPU"},
    {0, MAGIC("dex\n0"), "is Dalvik bytecode, an unsupported CPU"},
    {0, MAGIC("\xca\xfe\xba\xbe"), "is Java bytecode, an unsupported CPU"},
    {0, MAGIC("Microsoft C/C++ MSF"), "is a PDB file, an unsupported format"},
};

bool is_bitcode(reader file) {
    return has_magic(file, MAGIC("BC\xc0\xde")) || has_magic(file, MAGIC("\xde\xc0\x17\x0b"));
}

bool is_packed(reader file) {
    enum { SEARCHED_BYTES = 1024 };
    return memmem(file.bytes, MIN(file.size, SEARCHED_BYTES), MAGIC("UPX!")) != NULL;
}

const char *refusal_for(reader file) {
    if (is_bitcode(file)) return LTO_REFUSAL;
    for (size_t i = 0; i < COUNT_OF(known_formats); i++) {
        reader at = reader_slice(&file, known_formats[i].offset, known_formats[i].size);
        if (has_magic(at, known_formats[i].magic, known_formats[i].size)) return known_formats[i].refusal;
    }
    return NULL;
}
