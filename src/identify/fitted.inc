/* Written by `python3 bench/identify --fit`. */
1.324f, /* shared_words */
1.107f, /* shared_strings */
-0.525f, /* missing_strings */
0.000f, /* foreign_strings */
0.000f, /* shared_constants */
-1.454f, /* missing_constants */
1.843f, /* shared_calls */
-0.503f, /* missing_calls */
0.000f, /* shared_neighbours */
-0.428f, /* missing_neighbours */
-6.972f, /* bias */
