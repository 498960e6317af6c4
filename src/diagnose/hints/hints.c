/* The table of fi_getinfo's fields, which drives copying them to and from its structures. */
#include "diagnose/hints/hints.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/util.h"

enum hint_part {
    CALL,
    INFO,
    TX,
    RX,
    EP,
    DOMAIN,
    FABRIC,
    PART_COUNT
};

#define AT(part, type, member) part, sizeof(((type *)0)->member), offsetof(type, member)
#define OF_CALL(member) AT(CALL, struct getinfo_call, member)
#define OF_INFO(member) AT(INFO, struct fi_info, member)
#define OF_TX(member) AT(TX, struct fi_tx_attr, member)
#define OF_RX(member) AT(RX, struct fi_rx_attr, member)
#define OF_EP(member) AT(EP, struct fi_ep_attr, member)
#define OF_DOMAIN(member) AT(DOMAIN, struct fi_domain_attr, member)
#define OF_FABRIC(member) AT(FABRIC, struct fi_fabric_attr, member)

const struct hint_field hint_fields[] = {
    {"provider", HINT_NAME, HINT_UNNAMED, OF_FABRIC(prov_name)},
    {"api", HINT_CHOICE, FI_TYPE_VERSION, OF_CALL(api)},
    {"flags", HINT_WANTED, FI_TYPE_CAPS, OF_CALL(flags)},
    {"node", HINT_NAME, HINT_UNNAMED, OF_CALL(node)},
    {"port", HINT_NAME, HINT_UNNAMED, OF_CALL(service)},
    {"caps", HINT_WANTED, FI_TYPE_CAPS, OF_INFO(caps)},
    {"ep_type", HINT_CHOICE, FI_TYPE_EP_TYPE, OF_EP(type)},
    {"tx_caps", HINT_WANTED, FI_TYPE_CAPS, OF_TX(caps)},
    {"rx_caps", HINT_WANTED, FI_TYPE_CAPS, OF_RX(caps)},
    {"domain_caps", HINT_WANTED, FI_TYPE_CAPS, OF_DOMAIN(caps)},
    {"fabric", HINT_NAME, HINT_UNNAMED, OF_FABRIC(name)},
    {"domain", HINT_NAME, HINT_UNNAMED, OF_DOMAIN(name)},
    {"addr_format", HINT_CHOICE, FI_TYPE_ADDR_FORMAT, OF_INFO(addr_format)},
    {"src_address", HINT_ADDRESS, HINT_UNNAMED, OF_INFO(src_addr)},
    {"dest_address", HINT_ADDRESS, HINT_UNNAMED, OF_INFO(dest_addr)},
    {"protocol", HINT_CHOICE, FI_TYPE_PROTOCOL, OF_EP(protocol)},
    {"protocol_version", HINT_AMOUNT, HINT_UNNAMED, OF_EP(protocol_version)},
    {"tx_msg_order", HINT_WANTED, FI_TYPE_MSG_ORDER, OF_TX(msg_order)},
    {"rx_msg_order", HINT_WANTED, FI_TYPE_MSG_ORDER, OF_RX(msg_order)},
    {"tx_comp_order", HINT_CHOICE, HINT_UNNAMED, OF_TX(comp_order)},
    {"rx_comp_order", HINT_CHOICE, HINT_UNNAMED, OF_RX(comp_order)},
    {"tx_op_flags", HINT_WANTED, FI_TYPE_OP_FLAGS, OF_TX(op_flags)},
    {"rx_op_flags", HINT_WANTED, FI_TYPE_OP_FLAGS, OF_RX(op_flags)},
    {"threading", HINT_CHOICE, FI_TYPE_THREADING, OF_DOMAIN(threading)},
    {"data_progress", HINT_CHOICE, FI_TYPE_PROGRESS, OF_DOMAIN(data_progress)},
    {"control_progress", HINT_CHOICE, FI_TYPE_PROGRESS, OF_DOMAIN(control_progress)},
    {"resource_mgmt", HINT_CHOICE, HINT_UNNAMED, OF_DOMAIN(resource_mgmt)},
    {"av_type", HINT_CHOICE, FI_TYPE_AV_TYPE, OF_DOMAIN(av_type)},
    {"mem_tag_format", HINT_CHOICE, HINT_UNNAMED, OF_EP(mem_tag_format)},
    {"cq_data_size", HINT_AMOUNT, HINT_UNNAMED, OF_DOMAIN(cq_data_size)},
    {"mr_key_size", HINT_AMOUNT, HINT_UNNAMED, OF_DOMAIN(mr_key_size)},
    {"max_msg_size", HINT_AMOUNT, HINT_UNNAMED, OF_EP(max_msg_size)},
    {"max_order_raw_size", HINT_AMOUNT, HINT_UNNAMED, OF_EP(max_order_raw_size)},
    {"max_order_war_size", HINT_AMOUNT, HINT_UNNAMED, OF_EP(max_order_war_size)},
    {"max_order_waw_size", HINT_AMOUNT, HINT_UNNAMED, OF_EP(max_order_waw_size)},
    {"inject_size", HINT_AMOUNT, HINT_UNNAMED, OF_TX(inject_size)},
    {"tx_size", HINT_AMOUNT, HINT_UNNAMED, OF_TX(size)},
    {"rx_size", HINT_AMOUNT, HINT_UNNAMED, OF_RX(size)},
    {"tx_iov_limit", HINT_AMOUNT, HINT_UNNAMED, OF_TX(iov_limit)},
    {"rx_iov_limit", HINT_AMOUNT, HINT_UNNAMED, OF_RX(iov_limit)},
    {"rma_iov_limit", HINT_AMOUNT, HINT_UNNAMED, OF_TX(rma_iov_limit)},
    {"mr_iov_limit", HINT_AMOUNT, HINT_UNNAMED, OF_DOMAIN(mr_iov_limit)},
    {"mr_cnt", HINT_AMOUNT, HINT_UNNAMED, OF_DOMAIN(mr_cnt)},
    {"tx_ctx_cnt", HINT_AMOUNT, HINT_UNNAMED, OF_EP(tx_ctx_cnt)},
    {"rx_ctx_cnt", HINT_AMOUNT, HINT_UNNAMED, OF_EP(rx_ctx_cnt)},
    {"max_ep_tx_ctx", HINT_AMOUNT, HINT_UNNAMED, OF_DOMAIN(max_ep_tx_ctx)},
    {"max_ep_rx_ctx", HINT_AMOUNT, HINT_UNNAMED, OF_DOMAIN(max_ep_rx_ctx)},
    {"max_ep_stx_ctx", HINT_AMOUNT, HINT_UNNAMED, OF_DOMAIN(max_ep_stx_ctx)},
    {"max_ep_srx_ctx", HINT_AMOUNT, HINT_UNNAMED, OF_DOMAIN(max_ep_srx_ctx)},
    {"tx_mode", HINT_ACCEPTED, FI_TYPE_MODE, OF_TX(mode)},
    {"rx_mode", HINT_ACCEPTED, FI_TYPE_MODE, OF_RX(mode)},
    {"mode", HINT_ACCEPTED, FI_TYPE_MODE, OF_INFO(mode)},
    {"mr_mode", HINT_ACCEPTED, FI_TYPE_MR_MODE, OF_DOMAIN(mr_mode)},
};

int hints_find(const char *name)
{
    for (int i = 0; i < HINT_COUNT; i++)
        if (strcmp(hint_fields[i].name, name) == 0)
            return i;
    return -1;
}

/* Where the field is, or NULL if the call lacks its structure. */
static void *place(const struct getinfo_call *call, const struct hint_field *field)
{
    static const struct fi_info none;
    const struct fi_info *info = call->hints ? call->hints : &none;
    const void *const parts[PART_COUNT] = {
        call,
        info,
        info->tx_attr,
        info->rx_attr,
        info->ep_attr,
        info->domain_attr,
        info->fabric_attr,
    };

    return parts[field->part] ? (char *)parts[field->part] + field->offset : NULL;
}

static size_t *address_size(const struct fi_info *info, const struct hint_field *field)
{
    const bool source = field->offset == offsetof(struct fi_info, src_addr);

    return (size_t *)(source ? &info->src_addrlen : &info->dest_addrlen);
}

void hints_accept_all_modes(struct hints *hints)
{
    hints->field[hints_find("mode")].number = UINT64_MAX;
    hints->field[hints_find("mr_mode")].number = UINT32_MAX & ~(uint32_t)HINT_OLD_MR_MODES;
}

void hints_from_call(struct hints *hints, const struct getinfo_call *call)
{
    memset(hints, 0, sizeof *hints);
    for (size_t i = 0; i < HINT_COUNT; i++) {
        const struct hint_field *field = &hint_fields[i];
        const void *from = place(call, field);
        struct hint *hint = &hints->field[i];
        if (!from)
            continue;
        if (field->kind < HINT_NAME) {
            memcpy(&hint->number, from, field->size);
            continue;
        }
        const char *bytes = *(char *const *)from;
        if (bytes && field->kind == HINT_NAME)
            text_printable(hint->text, sizeof hint->text, bytes);
        if (bytes && field->kind == HINT_ADDRESS)
            for (size_t n = 0;
                 n < MIN(*address_size(call->hints, field), sizeof hint->text / 2 - 1); n++)
                snprintf(hint->text + 2 * n, 3, "%02hhx", bytes[n]);
    }
    if (!call->hints)
        hints_accept_all_modes(hints);
}

static void *address_from_hex(const char *hex, size_t *size)
{
    uint8_t *bytes = calloc(1, HINT_TEXT_LIMIT);

    for (*size = 0; bytes && hex[0] && hex[1]; hex += 2)
        bytes[(*size)++] = (uint8_t)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
    return bytes;
}

struct getinfo_call hints_to_call(const struct hints *hints, struct fi_info *blank)
{
    struct getinfo_call call = {.hints = blank};

    for (size_t i = 0; i < HINT_COUNT; i++) {
        const struct hint_field *field = &hint_fields[i];
        const struct hint *hint = &hints->field[i];
        void *to = place(&call, field);
        if (field->kind < HINT_NAME)
            memcpy(to, &hint->number, field->size);
        else if (hint->text[0] && field->kind == HINT_ADDRESS)
            *(void **)to = address_from_hex(hint->text, address_size(blank, field));
        else if (hint->text[0])
            *(const char **)to = field->part == CALL ? hint->text : strdup(hint->text);
    }
    return call;
}

void hints_write(const struct hints *hints, FILE *out)
{
    for (size_t i = 0; i < HINT_COUNT; i++) {
        if (hints->field[i].text[0])
            fprintf(out, "%s=%s\n", hint_fields[i].name, hints->field[i].text);
        else if (hints->field[i].number)
            fprintf(out, "%s=%" PRIu64 "\n", hint_fields[i].name, hints->field[i].number);
    }
}
