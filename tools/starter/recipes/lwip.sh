# Builds lwIP for a Cortex-M, with the parts that vendors' kits switch on, and with its assertions, as they have it.
mkdir -p options/arch objects
cat >options/arch/cc.h <<END
#define LWIP_RAND() ((u32_t)rand())
#define LWIP_PROVIDE_ERRNO
#define LWIP_TIMEVAL_PRIVATE 0
#include <sys/time.h>
typedef unsigned sys_prot_t;
END
echo 'typedef void *sys_sem_t, *sys_mutex_t, *sys_mbox_t, *sys_thread_t;' >options/arch/sys_arch.h
for part in DHCP AUTOIP DNS IGMP IPV6 RAW NETIF_API NETIF_HOSTNAME NETIF_STATUS_CALLBACK NETIF_LINK_CALLBACK \
    SO_RCVTIMEO SO_SNDTIMEO TCP_KEEPALIVE; do
    echo "#define LWIP_$part 1"
done >options/lwipopts.h
echo '#define MEM_ALIGNMENT 4' >>options/lwipopts.h
cd objects
printf '%s\n' ../src/core/*.c ../src/core/ipv?/*.c ../src/api/*.c ../src/netif/ethernet.c ../src/apps/mqtt/mqtt.c \
    ../src/apps/sntp/sntp.c ../src/apps/http/httpd.c |
    xargs -n 8 -P "$JOBS" "${CROSS}gcc" -c -Os -g -w -pipe -fno-pie -mthumb -mcpu=cortex-m4 -I../options -I../src/include
"${CROSS}ar" qcsD liblwip.a ./*.o
