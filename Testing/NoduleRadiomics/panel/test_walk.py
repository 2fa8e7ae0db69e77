from Testing.walk.walk import ACTIONS, Walk


def test_panel_views_and_study_agree_after_each_of_many_random_actions(user, tmp_path):
    done = Walk(user, tmp_path, seed=0).run(100)
    assert set(done) == set(ACTIONS)
