/* A release that changes the built-in model must say so in the stamp of an index. */
#include "core/index.h"

#include "unit.h"

/* For a new model, add its hash at the end and raise BUILT_IN_MODEL_NUMBER. Never change a released one. */
static const uint64_t built_in_models[] = {UINT64_C(0xe21d0fc0fb7275cc), UINT64_C(0xcbf92e665215f02d)};

TEST(each_built_in_model_has_its_own_number) {
    ebm_context *context;
    index_stamp stamp;
    assert_int_equal(ebm_context_new(&context, NULL, NULL), EBM_OK);
    assert_int_equal(index_wanted_stamp(&stamp, context, NULL), EBM_OK);
    assert_int_equal(stamp.default_model, COUNT_OF(built_in_models));
    assert_int_equal(stamp.model_hash, built_in_models[COUNT_OF(built_in_models) - 1]);
    ebm_context_free(context);
}
