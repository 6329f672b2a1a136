/* The well-known libraries. A CPE is here only if other projects' lists of the National Vulnerability Database's names
 * have it. Where that database has used several vendors for a product, all are given. */
#include "core/products.h"

#include <strings.h>

#include "binary/format/loader.h"

/* clang-format off */
static const known_product products[] = {
    {.names = "bluez", "bluez:bluez"},
    {.names = "brotli", "google:brotli"},
    {.names = "busybox", "busybox:busybox"},
    {.names = "bzip2 libbz2", "bzip:bzip2"},
    {.names = "c-ares libcares", "c-ares:c-ares c-ares_project:c-ares"},
    {.names = "cjson", "davegamble:cjson cjson_project:cjson"},
    {.names = "cpython", "python:python"},
    {.names = "cryptopp crypto++", "cryptopp:crypto\\+\\+"},
    {.names = "curl", "haxx:libcurl haxx:curl"},
    {.names = "dbus", "freedesktop:dbus d-bus_project:d-bus"},
    {.names = "dnsmasq", "thekelleys:dnsmasq"},
    {.names = "dropbear", "dropbear_ssh_project:dropbear_ssh"},
    {.names = "e2fsprogs", "e2fsprogs_project:e2fsprogs"},
    {.names = "elfutils", "elfutils_project:elfutils"},
    {.names = "expat", "libexpat_project:libexpat"},
    {.names = "ffmpeg", "ffmpeg:ffmpeg"},
    {.names = "flac", "flac_project:flac"},
    {.names = "freetype", "freetype:freetype"},
    {.names = "giflib", "giflib_project:giflib"},
    {.names = "glib glib2.0", "gnome:glib"},
    {.names = "glibc", "gnu:glibc", "release"},
    {.names = "gmp", "gmplib:gmp"},
    {.names = "gnutls gnutls28", "gnu:gnutls"},
    {.names = "go golang", "golang:go", .purl = "pkg:golang/stdlib"},
    {.names = "harfbuzz", "harfbuzz_project:harfbuzz"},
    {.names = "hiredis", "redis:hiredis"},
    {.names = "hwloc", "open-mpi:hwloc"},
    {.names = "iptables", "netfilter:iptables"},
    {.names = "jansson", "jansson_project:jansson"},
    {.names = "json-c", "json-c:json-c json-c_project:json-c"},
    {.names = "krb5", "mit:kerberos_5"},
    {.names = "lame", "lame_project:lame"},
    {.names = "libarchive", "libarchive:libarchive"},
    {.names = "libcap libcap2", "libcap_project:libcap"},
    {.names = "libcoap libcoap3", "libcoap:libcoap"},
    {.names = "libevent", "libevent_project:libevent"},
    {.names = "libexif", "libexif_project:libexif"},
    {.names = "libffi", "libffi_project:libffi"},
    {.names = "libgcrypt libgcrypt20", "gnupg:libgcrypt"},
    {.names = "libgit2", "libgit2:libgit2 libgit2_project:libgit2"},
    {.names = "libidn2", "gnu:libidn2"},
    {.names = "libjpeg-turbo", "libjpeg-turbo:libjpeg-turbo d.r.commander:libjpeg-turbo"},
    {.names = "libmicrohttpd", "gnu:libmicrohttpd"},
    {.names = "libnl libnl3", "libnl_project:libnl"},
    {.names = "libpcap", "tcpdump:libpcap"},
    {.names = "libpng libpng16", "libpng:libpng"},
    {.names = "libseccomp", "libseccomp_project:libseccomp"},
    {.names = "libsndfile", "libsndfile_project:libsndfile"},
    {.names = "libsrtp libsrtp2", "cisco:libsrtp"},
    {.names = "libssh", "libssh:libssh"},
    {.names = "libssh2", "libssh2:libssh2"},
    {.names = "libtasn1 libtasn1-6", "gnu:libtasn1"},
    {.names = "libtiff tiff", "libtiff:libtiff"},
    {.names = "libtomcrypt", "libtom:libtomcrypt"},
    {.names = "libtommath", "libtom:libtommath"},
    {.names = "libupnp pupnp", "pupnp_project:pupnp libupnp_project:libupnp"},
    {.names = "libusb", "libusb:libusb"},
    {.names = "libuv libuv1", "libuv:libuv libuv_project:libuv"},
    {.names = "libvorbis", "xiph.org:libvorbis"},
    {.names = "libwebp", "webmproject:libwebp"},
    {.names = "libxml2", "xmlsoft:libxml2"},
    {.names = "libxslt", "xmlsoft:libxslt"},
    {.names = "libyaml", "pyyaml:libyaml"},
    {.names = "lighttpd", "lighttpd:lighttpd"},
    {.names = "lua", "lua:lua"},
    {.names = "luajit", "luajit:luajit"},
    {.names = "lwip", "lwip_project:lwip"},
    {.names = "lz4 lz4-c", "lz4_project:lz4"},
    {.names = "mbedtls", "arm:mbed_tls trustedfirmware:mbed_tls"},
    {.names = "miniupnpc", "miniupnp_project:miniupnpc"},
    {.names = "mosquitto", "eclipse:mosquitto"},
    {.names = "musl", "musl-libc:musl"},
    {.names = "nanopb", "nanopb_project:nanopb"},
    {.names = "ncurses", "invisible-island:ncurses gnu:ncurses"},
    {.names = "nettle", "nettle_project:nettle"},
    {.names = "newlib", "newlib_project:newlib"},
    {.names = "nghttp2", "nghttp2:nghttp2"},
    {.names = "openjpeg openjpeg2", "uclouvain:openjpeg"},
    {.names = "openldap", "openldap:openldap"},
    {.names = "openssh", "openbsd:openssh"},
    {.names = "openssl", "openssl:openssl"},
    {.names = "openvpn", "openvpn:openvpn"},
    {.names = "pcre pcre3", "pcre:pcre"},
    {.names = "pcre2", "pcre:pcre2"},
    {.names = "postgresql libpq", "postgresql:postgresql"},
    {.names = "protobuf", "google:protobuf"},
    {.names = "protobuf-c", "protobuf-c_project:protobuf-c"},
    {.names = "readline", "gnu:readline"},
    {.names = "rust-std", "rust-lang:rust", "rustc"},
    {.names = "snappy", "google:snappy"},
    {.names = "speex", "xiph:speex"},
    {.names = "sqlite sqlite3", "sqlite:sqlite"},
    {.names = "u-boot", "denx:u-boot"},
    {.names = "uclibc-ng", "uclibc-ng_project:uclibc-ng"},
    {.names = "util-linux", "kernel:util-linux util-linux_project:util-linux"},
    {.names = "wolfssl", "wolfssl:wolfssl"},
    {.names = "xz xz-utils liblzma", "tukaani:xz"},
    {.names = "zlib libz", "zlib:zlib", "inflate deflate"},
    {.names = "zstd", "facebook:zstandard"},
};
/* clang-format on */

bool words_include(const char *words, span word) {
    for (span rest = span_of(words ? words : ""); rest.length;) {
        span next = span_take_word(&rest);
        if (next.length == word.length && strncasecmp(next.start, word.start, word.length) == 0) return true;
    }
    return false;
}

const known_product *known_product_of(const input_label *label) {
    static const known_product none;
    /* PyPI's lz4 and brotli wrap those libraries, and have versions of their own. */
    if (label->purl && has_prefix(label->purl, "pkg:pypi/")) return &none;
    span name = span_of(label->library), bare = span_from(name, has_prefix(label->library, "lib") ? strlen("lib") : 0);
    for (size_t i = 0; i < COUNT_OF(products); i++)
        if (words_include(products[i].names, name) || words_include(products[i].names, bare)) return &products[i];
    return &none;
}
