/* Written by `python3 bench/identify --fit`. */
1.257f, /* shared_words */
0.712f, /* shared_strings */
-1.001f, /* missing_strings */
0.000f, /* foreign_strings */
0.000f, /* shared_constants */
-0.779f, /* missing_constants */
0.696f, /* shared_calls */
-0.711f, /* missing_calls */
0.000f, /* shared_neighbours */
-0.334f, /* missing_neighbours */
0.427f, /* shared_percent */
-6.998f, /* bias */
