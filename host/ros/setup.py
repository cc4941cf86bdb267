from setuptools import setup

setup(
    name="qaknn_ros",
    version="0.2.0",
    packages=["qaknn_ros"],
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/qaknn_ros"]),
        ("share/qaknn_ros", ["package.xml"]),
    ],
    entry_points={"console_scripts": ["localizer = qaknn_ros.node:main"]},
)
