/* Reading AttributeProto. */
#include "graph.h"
#include "tensor.h"
#include "type.h"

struct Attribute {
    TenonAttr attr;
    Span message;
    Onnx__AttributeProto *proto;
    TenonString *strings;
    Tensor tensor;
    Type type;
};

/* The first IR version had no `type`: whichever field is there tells. */
static int type_of(const Attribute *attribute)
{
    const Onnx__AttributeProto *proto = attribute->proto;

    return proto->type != TYPE_UNDEFINED                       ? proto->type
           : proto->has_f                                      ? TYPE_FLOAT
           : proto->has_i                                      ? TYPE_INT
           : proto->has_s                                      ? TYPE_STRING
           : proto->n_floats                                   ? TYPE_FLOATS
           : proto->n_strings                                  ? TYPE_STRINGS
           : wire_find(attribute->message, FIELD_TENSOR).bytes ? TYPE_TENSOR
           : attribute_graph(attribute).bytes                  ? TYPE_GRAPH
                                                               : TYPE_INTS;
}

static TenonStatus convert(const Scope *scope, Attribute *attribute)
{
    const Onnx__AttributeProto *proto = attribute->proto;
    TenonAttr *attr = &attribute->attr;

    if (*text_of(proto->ref_attr_name)) {
        *attr = (TenonAttr){.kind = TENON_ATTR_REFERENCE, .s = proto->ref_attr_name};
        for (int kind = TENON_ATTR_INT; kind <= TENON_ATTR_GRAPH; kind++)
            if (attribute_type_of(kind) == proto->type)
                attr->i = kind;
        return TENON_OK;
    }
    switch (type_of(attribute)) {
    case TYPE_FLOAT:
        *attr = (TenonAttr){.kind = TENON_ATTR_FLOAT, .f = proto->f};
        return TENON_OK;
    case TYPE_INT:
        *attr = (TenonAttr){.kind = TENON_ATTR_INT, .i = proto->i};
        return TENON_OK;
    case TYPE_STRING:
        *attr = (TenonAttr){.kind = TENON_ATTR_STRING,
                            .s = proto->s.len ? (const char *)proto->s.data : "",
                            .n_values = proto->s.len};
        return TENON_OK;
    case TYPE_FLOATS:
        *attr = (TenonAttr){
            .kind = TENON_ATTR_FLOATS, .n_values = proto->n_floats, .floats = proto->floats};
        return TENON_OK;
    case TYPE_INTS:
        *attr =
            (TenonAttr){.kind = TENON_ATTR_INTS, .n_values = proto->n_ints, .ints = proto->ints};
        return TENON_OK;
    case TYPE_STRINGS:
        TENON_TRY(strings_of(scope->source, proto->strings, proto->n_strings, &attribute->strings));
        *attr = (TenonAttr){.kind = TENON_ATTR_STRINGS,
                            .n_values = proto->n_strings,
                            .strings = attribute->strings};
        return TENON_OK;
    case TYPE_TENSOR:
        *attr = (TenonAttr){.kind = TENON_ATTR_TENSOR, .value = &attribute->tensor.value};
        return tensor_read(scope->source, scope->source,
                           wire_find(attribute->message, FIELD_TENSOR), &attribute->tensor);
    case TYPE_SPARSE_TENSOR:
        *attr = (TenonAttr){.kind = TENON_ATTR_TENSOR, .value = &attribute->tensor.value};
        return tensor_read_sparse(scope->source, wire_find(attribute->message, FIELD_SPARSE_TENSOR),
                                  &attribute->tensor);
    case TYPE_TYPE:
        *attr = (TenonAttr){.kind = TENON_ATTR_TYPE, .value = attribute->type.levels};
        return type_read(scope->graph, span_of(proto->tp), &attribute->type);
    case TYPE_GRAPH:
        *attr = (TenonAttr){.kind = TENON_ATTR_GRAPH};
        return TENON_OK;
    default:
        return tenon_fail(scope->source, TENON_INVALID_ATTRIBUTE,
                          "attribute '%s' is of type %d, which is not supported",
                          text_of(proto->name), proto->type);
    }
}

TenonStatus attribute_read(const Scope *scope, Span message, Attribute **out_attribute)
{
    g_autoptr(Attribute) attribute = g_new0(Attribute, 1);

    attribute->message = message;
    TENON_TRY(wire_unpack(scope->source, &onnx__attribute_proto__descriptor, message,
                          LIFT(FIELD_TENSOR) | LIFT(FIELD_GRAPH) | LIFT(FIELD_SPARSE_TENSOR),
                          &attribute->proto));
    TENON_TRY(convert(scope, attribute));
    attribute->attr.struct_size = sizeof(TenonAttr);
    attribute->attr.name = text_of(attribute->proto->name);
    *out_attribute = g_steal_pointer(&attribute);
    return TENON_OK;
}

void attribute_free(Attribute *attribute)
{
    message_free(attribute->proto);
    tensor_clear(&attribute->tensor);
    g_free(attribute->strings);
    g_free(attribute);
}

const TenonAttr *attribute_get(const Attribute *attribute)
{
    return &attribute->attr;
}

Span attribute_graph(const Attribute *attribute)
{
    return wire_find(attribute->message, FIELD_GRAPH);
}
