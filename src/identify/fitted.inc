/* Written by `python3 bench/identify --fit`. */
1.264f, /* shared_words */
0.680f, /* shared_strings */
-1.039f, /* missing_strings */
0.000f, /* foreign_strings */
0.000f, /* shared_constants */
-1.042f, /* missing_constants */
1.086f, /* shared_calls */
-1.065f, /* missing_calls */
0.000f, /* shared_neighbours */
0.000f, /* missing_neighbours */
0.353f, /* shared_percent */
-6.844f, /* bias */
