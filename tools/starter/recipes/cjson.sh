# Builds cJSON, which is one file.
"${CROSS}gcc" -c -Os -g -w cJSON.c
