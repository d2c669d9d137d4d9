/* Reading a command's flags strictly, and describing them for --help. */
#include "flags.h"

#include <stdbool.h>
#include <stdio.h>

enum { HELP_COLUMN = 28, HELP_WIDTH = 80 };

static bool is_list(const GOptionEntry *entry)
{
    return entry->arg == G_OPTION_ARG_STRING_ARRAY || entry->arg == G_OPTION_ARG_FILENAME_ARRAY;
}

static GArray *entries_of(const GArray *groups)
{
    GArray *entries = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));

    for (guint i = 0; i < groups->len; i++)
        for (const GOptionEntry *entry = g_array_index(groups, FlagGroup, i).entries;
             entry->long_name; entry++)
            g_array_append_vals(entries, entry, 1);
    return entries;
}

static char **parse(const GArray *entries, char **arguments, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_auto(GStrv) copy = g_strdupv(arguments);
    char **operands = NULL;
    const GOptionEntry remaining[] = {
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &operands}, {NULL}};

    g_option_context_set_help_enabled(context, FALSE);
    g_option_context_add_main_entries(context, &g_array_index(entries, GOptionEntry, 0), NULL);
    g_option_context_add_main_entries(context, remaining, NULL);
    if (!g_option_context_parse_strv(context, &copy, error))
        return NULL;
    return operands ? operands : g_new0(char *, 1);
}

/* A @form like "npy|pb" lists the choices for @value, or for its first word if more may follow. One
 * like "NAME=1x2" asks for a shape, "NAME=FILE" for a '=', and any other for some text. */
static bool has_form(const char *value, const char *form)
{
    if (g_regex_match_simple("^[a-z][-a-z0-9]*\\|", form, 0, 0)) {
        g_autofree char *list = g_strndup(form, strcspn(form, " "));
        g_autofree char *word = g_strndup(value, strcspn(value, strchr(form, ' ') ? " " : ""));
        g_auto(GStrv) choices = g_strsplit(list, "|", -1);

        return g_strv_contains((const char *const *)choices, word);
    }
    if (g_regex_match_simple("^[A-Z]+=\\d", form, 0, 0))
        return g_regex_match_simple("=((\\d+|\\?)([x,](?2))*)?\\z", value, G_REGEX_RAW, 0);
    return g_regex_match_simple("^[A-Z]+=", form, 0, 0) ? strchr(value, '=') != NULL : *value != 0;
}

static bool check_values(const GOptionEntry *entry, char **values, GError **error)
{
    if (values && values[1] && !is_list(entry)) {
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED,
                    "--%s may be given only once, but is both '%s' and '%s'", entry->long_name,
                    values[0], values[1]);
        return false;
    }
    for (; values && *values; values++) {
        if (!has_form(*values, entry->arg_description)) {
            g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                        "--%s is '%s', but must be %s", entry->long_name, *values,
                        entry->arg_description);
            return false;
        }
    }
    return true;
}

/* GLib keeps only a flag's last value, so this parses once with a list for every flag. */
static bool check_flags(const GArray *entries, char **arguments, GError **error)
{
    g_autoptr(GArray) listing = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
    g_autofree GStrv *values = g_new0(GStrv, entries->len);

    for (guint i = 0; i < entries->len; i++) {
        GOptionEntry entry = g_array_index(entries, GOptionEntry, i);

        if (entry.arg != G_OPTION_ARG_NONE) {
            entry.arg = G_OPTION_ARG_FILENAME_ARRAY;
            entry.arg_data = &values[i];
        }
        g_array_append_val(listing, entry);
    }

    g_auto(GStrv) operands = parse(listing, arguments, error);
    bool is_sound = operands != NULL;

    for (guint i = 0; i < entries->len; i++) {
        is_sound =
            is_sound && check_values(&g_array_index(entries, GOptionEntry, i), values[i], error);
        g_strfreev(values[i]);
    }
    return is_sound;
}

char **flags_parse(const GArray *groups, char **arguments, GError **error)
{
    g_autoptr(GArray) entries = entries_of(groups);

    return check_flags(entries, arguments, error) ? parse(entries, arguments, error) : NULL;
}

static void print_flag(const GOptionEntry *entry)
{
    g_autofree char *text =
        g_strconcat(entry->description, is_list(entry) ? " (repeatable)" : "", NULL);
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    int column = entry->short_name ? printf("  -%c, ", entry->short_name) : printf("  ");

    column += printf("--%s", entry->long_name);
    if (entry->arg_description)
        column += printf(" %s", entry->arg_description);
    for (char **word = words; *word; word++) {
        if (word == words ? column >= HELP_COLUMN : column + (int)strlen(*word) >= HELP_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column += printf("%*s %s", MAX(HELP_COLUMN - column, 0), "", *word);
    }
    putchar('\n');
}

void flags_print_help(const GArray *groups)
{
    for (guint i = 0; i < groups->len; i++) {
        const FlagGroup *group = &g_array_index(groups, FlagGroup, i);

        if (group->title)
            printf("\n%s:\n", group->title);
        for (const GOptionEntry *entry = group->entries; entry->long_name; entry++)
            print_flag(entry);
    }
}
