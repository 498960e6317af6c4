#include "inject/verify/mpi_rank.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/text.h"
#include "inject/common/path.h"
#include "inject/helpers/protocol.h"

enum {
    REPORT_SIZE_LIMIT = 64 << 20
};

static struct mpi_transport *transport_of(const struct mpi_rank *rank, const char *family)
{
    FOR_EACH (struct mpi_transport, transport, &rank->transports)
        if (strcmp(transport->family, family) == 0)
            return transport;
    return NULL;
}

static void add_transport(struct mpi_rank *rank, const char *family, const char *name)
{
    struct mpi_transport *transport = transport_of(rank, family);

    if (!transport) {
        transport = ARENA_NEW(struct mpi_transport);
        transport->family = family;
        list_add(&rank->transports, transport);
    }
    list_add_new_text(&transport->names, name);
}

static void read_line(struct mpi_rank *rank, const char *line, struct list *paths)
{
    const struct list fields = list_split(line, "\t");
    const char *file = strchr(line, '/');
    const char *private = strstr(line, "p ");

    if (fields.count == 3 && strcmp(fields.items[0], PROBE_OPENED) == 0)
        add_transport(rank, fields.items[1], fields.items[2]);
    else if (fields.count == 2 && strcmp(fields.items[0], PROBE_INHERITED) == 0)
        rank->inherited = fields.items[1];
    /* Shared mappings are segments and devices, which are not to be opened. */
    else if (file && private && private < file)
        list_add_new_text(paths, file);
}

static struct mpi_rank *read_rank(const struct dry_run *dry_run, const char *path)
{
    char *text = file_read(path, REPORT_SIZE_LIMIT, NULL);
    const struct list lines = list_split(text ? text : "", "\n");
    const struct list numbers = list_split(lines.count ? lines.items[0] : "", " ");
    struct mpi_rank *rank = ARENA_NEW(struct mpi_rank);
    struct list paths = {0};

    free(text);
    if (numbers.count != 2 || !text_to_u64(numbers.items[0], 1, INT32_MAX, &rank->world_size) ||
        !text_to_u64(numbers.items[1], 0, rank->world_size - 1, &rank->number))
        return NULL;
    rank->inherited = "";
    FOR_EACH (const char, line, &lines)
        read_line(rank, line, &paths);
    rank->elf_files = dry_run_files(dry_run, &paths);
    return rank;
}

static int compare_ranks(const void *first, const void *second)
{
    const struct mpi_rank *a = *(void *const *)first, *b = *(void *const *)second;

    return (a->number > b->number) - (a->number < b->number);
}

struct list mpi_rank_read_all(const struct dry_run *dry_run, const char *folder)
{
    const struct list reports = path_matches(folder, "rank.*");
    struct list ranks = {0};

    FOR_EACH (const char, path, &reports) {
        const struct mpi_rank *rank = read_rank(dry_run, path);
        if (rank)
            list_add(&ranks, rank);
    }
    if (ranks.count > 0)
        qsort(ranks.items, ranks.count, sizeof *ranks.items, compare_ranks);
    return ranks;
}

bool mpi_rank_uses(const struct mpi_rank *rank, const struct choice *choice)
{
    if (choice->family && choice->family->transport && !transport_of(rank, choice->family->name))
        return false;
    FOR_EACH (const struct elf_file, elf, &rank->elf_files)
        if (elf->soname && strcmp(elf->soname, choice->name) == 0)
            return true;
    return false;
}

/* `transport` is NULL for a rank that has none. */
static void add_to_group(json_t *groups, const struct mpi_rank *rank,
                         const struct mpi_transport *transport)
{
    json_t *library = json_safe_string(transport ? transport->family : NULL);
    json_t *names = transport ? json_safe_strings(&transport->names) : json_array();
    json_t *group = NULL, *other;
    size_t i;

    json_array_foreach (groups, i, other)
        if (json_equal(json_object_get(other, "library"), library) &&
            json_equal(json_object_get(other, "names"), names))
            group = other;
    if (!group) {
        group = json_pack("{sO sO s[]}", "library", library, "names", names, "ranks");
        json_array_append_new(groups, group);
    }
    json_array_append_new(json_object_get(group, "ranks"), json_integer((json_int_t)rank->number));
    json_decref(library);
    json_decref(names);
}

json_t *mpi_rank_report(const struct list *ranks)
{
    json_t *groups = json_array();

    FOR_EACH (const struct mpi_rank, rank, ranks) {
        FOR_EACH (const struct mpi_transport, transport, &rank->transports)
            add_to_group(groups, rank, transport);
        if (rank->transports.count == 0)
            add_to_group(groups, rank, NULL);
    }
    return groups;
}
