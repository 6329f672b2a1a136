/* Written by `python3 bench/identify --fit`. */
1.267f, /* shared_words */
0.660f, /* shared_strings */
-1.086f, /* missing_strings */
0.000f, /* foreign_strings */
0.000f, /* shared_constants */
-0.794f, /* missing_constants */
1.162f, /* shared_calls */
-1.156f, /* missing_calls */
0.000f, /* shared_neighbours */
-0.107f, /* missing_neighbours */
0.098f, /* shared_percent */
-6.932f, /* bias */
