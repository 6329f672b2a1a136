/* Written by `python3 bench/identify --fit`. */
1.173f, /* shared_words */
0.587f, /* shared_strings */
-1.013f, /* missing_strings */
0.000f, /* foreign_strings */
0.000f, /* shared_constants */
-1.083f, /* missing_constants */
1.289f, /* shared_calls */
-1.029f, /* missing_calls */
0.000f, /* shared_neighbours */
-0.165f, /* missing_neighbours */
0.513f, /* shared_percent */
-7.067f, /* bias */
