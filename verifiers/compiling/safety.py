"""What a rule's SQL may not do: anything that could give one episode two verdicts.

Which relations it may read is the compiler's concern. This covers the clock, chance and row order.
"""

from collections.abc import Iterator
from functools import lru_cache

from afteraction.schemas.validation import suggestion
from afteraction.warehouse.sql.sandbox import Node, Statement

_ALLOWED = """
    abs ceil ceiling floor round trunc sign sqrt pow power exp ln log log2 log10 greatest least isnan isinf isfinite
    sin cos tan asin acos atan atan2 radians degrees pi mod even gcd lcm bit_count xor
    ascii chr concat concat_ws contains ends_with starts_with prefix suffix format printf instr strpos position left
    right len length char_length character_length strlen lower upper lcase ucase lpad rpad ltrim rtrim trim replace
    reverse repeat split split_part string_split str_split string_to_array string_split_regex regexp_split_to_array
    substr substring strip_accents nfc_normalize translate unicode levenshtein damerau_levenshtein hamming jaccard
    jaro_similarity jaro_winkler_similarity like_escape ilike_escape not_like_escape not_ilike_escape
    regexp_escape regexp_extract regexp_extract_all regexp_full_match regexp_matches regexp_replace
    md5 sha1 sha256 hex unhex base64 from_base64 to_base64 encode decode url_decode url_encode
    parse_dirname parse_dirpath parse_filename parse_path
    date_add date_diff datediff date_part datepart date_sub datesub date_trunc datetrunc day dayname dayofmonth
    dayofweek dayofyear isodow week month monthname quarter year hour minute second millisecond microsecond last_day
    epoch epoch_ms epoch_us epoch_ns make_date make_time make_timestamp make_timestamptz strftime strptime
    try_strptime time_bucket timezone to_timestamp to_years to_months to_weeks to_days to_hours to_minutes
    to_seconds to_milliseconds to_microseconds
    array_extract array_slice array_length array_contains array_to_string array_has array_has_any array_has_all
    flatten generate_series generate_subscripts range unnest list_value list_extract list_element list_slice
    list_append list_prepend list_concat list_cat list_contains list_has list_has_any list_has_all list_position
    list_indexof list_filter list_apply list_transform list_reduce list_reverse list_sort list_reverse_sort
    list_unique list_distinct list_intersect list_zip list_sum list_min list_max list_avg list_count list_first
    list_last list_bool_or list_bool_and filter apply
    struct_pack struct_extract struct_insert row map map_keys map_values map_extract map_contains cardinality
    json json_extract json_extract_string json_extract_path json_extract_path_text json_value json_exists json_keys
    json_type json_valid json_contains json_array_length json_array json_object to_json from_json json_transform
    json_each json_tree
    if ifnull nullif typeof
    count count_star count_if countif sum min max avg mean median product quantile_cont quantile_disc stddev
    stddev_pop stddev_samp var_pop var_samp variance bool_and bool_or bit_and bit_or bit_xor
    rank dense_rank percent_rank cume_dist
"""
_NEED_ORDER = """
    list array_agg string_agg listagg group_concat first last any_value arbitrary
    row_number lag lead first_value last_value nth_value ntile
"""
ORDER_DEPENDENT = frozenset(_NEED_ORDER.split())
ALLOWED_FUNCTIONS = frozenset(_ALLOWED.split()) | ORDER_DEPENDENT

# SQL lets these be called without brackets, so they are parsed as columns.
_BARE_FUNCTIONS = frozenset(
    {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp", "current_catalog"}
    | {"current_role", "current_schema", "current_user", "session_user", "user"}
)


@lru_cache(maxsize=2048)
def faults(statement: Statement, also_allowed: frozenset[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_faults(statement, also_allowed)))


def _faults(statement: Statement, also_allowed: frozenset[str]) -> Iterator[str]:
    for name in sorted(statement.functions - ALLOWED_FUNCTIONS - also_allowed):
        # Operators are parsed as functions, with names such as `+` and `~~`.
        if any(character.isalpha() for character in name):
            remedy = suggestion(name, [*ALLOWED_FUNCTIONS, *also_allowed]).partition("use one of")[0]
            yield f"a rule may not call {name}(): it is unknown, or could make a score vary. {remedy}".strip()
    for node in statement.nodes():
        if fault := _node_fault(node):
            yield fault


def _node_fault(node: Node) -> str | None:
    if node.get("class") == "COLUMN_REF":
        first, *rest = (name.lower() for name in node["column_names"])
        if (first in _BARE_FUNCTIONS and not rest) or any(name.startswith("__") for name in (first, *rest)):
            return f"a rule may not use {first}: a score depends on the episode alone"
    if str(node.get("function_name")).lower() in ORDER_DEPENDENT and not _is_ordered(node):
        return f"{node['function_name']}() needs an ORDER BY of its own, because rows come in no fixed order"
    if "sample" in node:
        return "a rule may not sample rows: a score depends on the episode alone"
    if node.get("ref_type") == "POSITIONAL":
        return "a rule may not join by position, because rows come in no fixed order"
    if node.get("type") == "SHOW_REF":
        return "a rule may not describe or list tables"
    modifiers = {modifier["type"]: modifier for modifier in node.get("modifiers", ())}
    picks_rows = "LIMIT_MODIFIER" in modifiers or modifiers.get("DISTINCT_MODIFIER", {}).get("distinct_on_targets")
    if picks_rows and "ORDER_MODIFIER" not in modifiers:
        return "LIMIT and DISTINCT ON need an ORDER BY, because rows come in no fixed order"
    return None


def _is_ordered(node: Node) -> bool:
    return bool(node.get("orders") or node.get("arg_orders") or node.get("order_bys", {}).get("orders"))
