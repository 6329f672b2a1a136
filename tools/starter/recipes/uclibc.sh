# Builds uClibc-ng's static library for big-endian MIPS, with the options that routers and cameras commonly have.
options="TARGET_mips CONFIG_MIPS_O32_ABI ARCH_WANTS_BIG_ENDIAN ARCH_USE_MMU UCLIBC_HAS_THREADS_NATIVE UCLIBC_HAS_IPV6
    UCLIBC_HAS_RESOLVER_SUPPORT UCLIBC_HAS_WCHAR UCLIBC_HAS_LIBUTIL UCLIBC_SUSV3_LEGACY UCLIBC_SUSV4_LEGACY
    UCLIBC_HAS_OBSOLETE_BSD_SIGNAL UCLIBC_HAS_GNU_GLOB UCLIBC_HAS_PRINTF_M_SPEC UCLIBC_HAS_UTMPX UCLIBC_HAS_UTMP"
{
    for option in $options; do echo "$option=y"; done
    echo "# HAVE_SHARED is not set"
    echo "# UCLIBC_HAS_FPU is not set"
    echo "# DOSTRIP is not set"
    echo "KERNEL_HEADERS=\"/usr/${CROSS%-}/include\""
    echo "UCLIBC_EXTRA_CFLAGS=\"-w -pipe\""
} >.config
make ARCH=mips CROSS_COMPILE="$CROSS" olddefconfig
make ARCH=mips CROSS_COMPILE="$CROSS" -j "$JOBS"
make ARCH=mips CROSS_COMPILE="$CROSS" PREFIX="$PWD/installed" install_headers
