"""Other scenarios' migrations, with ddlrepl follow as the subscriber. It runs only when it is named to test/run."""

import pytest

import test_across_versions
import test_doubtful_values
import test_generated_columns
import test_keyless
import test_objects
import test_resending
import test_rows
import test_statements
from harness import Stuck

pytestmark = pytest.mark.once

# What a follower has to stop at: a part of the case's name, and a part of the error.
LIMITS = {
    "": "It takes a superuser",
    "privileges_and_policies": "language plpgsql would differ",
    "extension": "must be owner of type",
    "check_whose_function_has_been_replaced": "violates check constraint",
    "check_that_the_clock_has_overtaken": "is violated by some row",
}


@pytest.fixture
def pair(managed, request):
    managed.start()
    catch_up = managed.catch_up

    def catch_up_or_skip(*arguments, **options):
        try:
            catch_up(*arguments, **options)
        except Stuck as stop:
            if any(case in request.node.name and error in str(stop) for case, error in LIMITS.items()):
                pytest.skip(str(stop).splitlines()[0])
            raise

    managed.catch_up = catch_up_or_skip
    return managed


test_view_columns = test_across_versions.test_a_view_has_the_publishers_columns
test_doubtful = test_doubtful_values.test_functions_and_numbers_of_objects_make_no_difference
test_outdated = test_generated_columns.test_other_change_that_puts_values_out_of_date_stops_replay
test_unique_index = test_keyless.test_unique_index_stands_in_for_the_key
test_life_cycle = test_objects.test_life_cycle
test_without_a_key = test_objects.test_update_and_delete_work_without_a_usable_key
test_failed_checks = test_resending.test_rows_are_accepted_under_checks_that_they_fail
test_table_from_a_query = test_rows.test_table_from_a_query
test_differing_values = test_rows.test_values_that_differ_between_nodes
test_wherever_it_runs = test_statements.test_wherever_it_runs
test_keeps_its_meaning = test_statements.test_keeps_its_meaning
test_temporary = test_statements.test_temporary_beside_permanent
