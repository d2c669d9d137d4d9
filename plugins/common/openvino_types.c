/* OpenVINO's names for element types. */
#include "common/openvino_types.h"

#include "common/util.h"
#include "common/words.h"

static const struct {
    const char *name;
    TenonDType dtype;
} types[] = {
    {"boolean", TENON_BOOL},  {"bool", TENON_BOOL},       {"string", TENON_STRING},
    {"bf16", TENON_BF16},     {"f16", TENON_F16},         {"fp16", TENON_F16},
    {"f32", TENON_F32},       {"fp32", TENON_F32},        {"f64", TENON_F64},
    {"fp64", TENON_F64},      {"i4", TENON_I4},           {"i8", TENON_I8},
    {"i16", TENON_I16},       {"i32", TENON_I32},         {"i64", TENON_I64},
    {"u2", TENON_U2},         {"u4", TENON_U4},           {"u8", TENON_U8},
    {"u16", TENON_U16},       {"u32", TENON_U32},         {"u64", TENON_U64},
    {"f8e5m2", TENON_F8E5M2}, {"f8e4m3", TENON_F8E4M3FN}, {"f4e2m1", TENON_F4E2M1},
    {"f8e8m0", TENON_F8E8M0},
};

TenonDType element_type_find(const char *name)
{
    for (size_t i = 0; i < N_ITEMS(types); i++)
        if (equals_in_any_case(name, types[i].name))
            return types[i].dtype;
    return TENON_NO_DTYPE;
}
